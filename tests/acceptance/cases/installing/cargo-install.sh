# The crate is small and has its licences. Installed from it, and from a git URL, away from the checkout, the program
# links the first example to the same bytes.
source "$ACCEPTANCE/support/program.bash"
root=$(realpath "$ACCEPTANCE/../..") work=$PWD
# Cargo names what it builds after its source's path. A fixed one keeps the build folder from growing.
mkdir -p "$CACHE/installing"
exec 9>"$CACHE/installing.lock"
flock 9
cd "$CACHE/installing"
rm -rf package repository
mkdir package repository

cargo package --quiet --locked --allow-dirty --no-verify --manifest-path "$root/Cargo.toml" --target-dir "$work/target"
crate=("$work"/target/package/downhaul-*.crate)
(($(stat -c %s "${crate[0]}") < 2 * 1024 * 1024)) || fail 'the crate is over 2 MiB'
tar -xmzf "${crate[0]}" --strip-components=1 -C package
ls package/{LICENSE-APACHE,LICENSE-MIT,README.md,Cargo.lock}
absent package/{tests,bench,fuzz}
# Rustdoc and the unit tests include files that a build does not.
grep -rEo --include='*.rs' 'include_(str|bytes)!\("[^"]+' package | sed -E 's|[^/]*:include[^"]*"||' | xargs ls

git -C "$root" ls-files -z --cached --others --exclude-standard |
  tar -cC "$root" --null --ignore-failed-read -T - | tar -xC repository
git -C repository init --quiet
git -C repository add --all
git -C repository -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit --quiet -m 'The tree'

cd "$work"
"$root/examples/hello/run" expected >expected.txt
# installs FOLDER SOURCE...: the dependencies are built as self-link builds them, so the two share them.
installs() {
  cargo install --quiet --locked --debug --root "$1" --target-dir "$BUILD_FOLDER/self-link" "${@:2}" \
    --config 'profile.dev.package."*".opt-level=0' --config profile.dev.package.downhaul.debug=false \
    --config profile.dev.package.downhaul.incremental=false
  same "$(ls "$1/bin")" downhaul
  DOWNHAUL=$PWD/$1/bin/downhaul "$root/examples/hello/run" "$1" | diff expected.txt -
  cmp expected/libhello.so "$1/libhello.so"
}
installs from-package --path "$CACHE/installing/package"
installs from-git --git "file://$CACHE/installing/repository" downhaul
