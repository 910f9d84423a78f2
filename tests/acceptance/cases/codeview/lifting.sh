# clang's and rustc's CodeView, lifted and lowered again, has the same lines and inlined calls, its types, and nearly all its variables.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/program.bash"
source "$ACCEPTANCE/support/codeview.bash"
# located OBJECT...: prints over how many bytes of their own scopes the objects' variables have a place. Each function
# must start its section.
located() {
  python - "$@" <<'END'
import re, subprocess, sys
def located(path):
    dump = subprocess.run(['llvm-readobj', '--codeview', path], stdout=subprocess.PIPE, text=True, check=True).stdout
    total, scopes, code = 0, [], set()
    def number(name): return int(re.search(name + r': (?:\S+\+)?(0x\w+)', body)[1], 16)
    for kind, body in re.findall(r'^ +Kind: (S_\w+) .*\n((?:(?! +Kind: S_).*\n)*)', dump, re.M):
        if not kind.startswith('S_DEFRANGE'): total, code = total + len(code), set()
        if kind.endswith('PROC32_ID'): scopes = [set(range(number('CodeSize')))]
        elif kind == 'S_BLOCK32': scopes.append(set(range(number('CodeOffset'), number('CodeOffset') + number('CodeSize'))))
        elif kind == 'S_INLINESITE':
            at, start, own = 0, None, set()
            for step, size in re.findall(r'(CodeOffset|CodeLength): (0x\w+)', body):
                at += int(size, 16)
                if step == 'CodeLength': own, start = own | set(range(start, at)), None
                elif start is None: start = at
            scopes.append(own)
        elif kind in ('S_END', 'S_INLINESITE_END'): scopes.pop()
        elif kind.startswith('S_DEFRANGE') and 'OffsetStart' in body:
            start = number('OffsetStart')
            gaps = [range(start + int(at, 16), start + int(at, 16) + int(size, 16)) for at, size in re.findall(r'GapStartOffset: (\w+)\s+Range: (\w+)', body)]
            code |= set(range(start, start + number('Range'))).difference(*gaps) & scopes[-1]
    return total
print(sum(map(located, sys.argv[1:])))
END
}
# round_trip ARCH OBJECT...: leaves lifted.dll and its PDB.
round_trip() {
  local flags=(/dll /noentry /debug:full /force:unresolved /opt:noref) each before after
  lift_all "${@:2}"
  for each in lifted/*.json; do "$DOWNHAUL" link "$each" -t "windows-$1" -k object --codeview -o "${each%.*}.obj"; done
  lld-link "${flags[@]}" "${@:2}" /nodefaultlib /out:native.dll 2>warnings.txt
  lld-link "${flags[@]}" lifted/*.obj /nodefaultlib /out:lifted.dll 2>warnings.txt
  pdb-check lifted.dll
  # Where a function starts with two rows at one address, llvm-symbolizer takes the first, and the model the last.
  same_frames native.dll lifted.dll 12
  before=$(located "${@:2}") after=$(located lifted/*.obj)
  echo "variables are located over $after bytes, of $before" >&2
  ((before > 0 && after * 100 >= before * 95 && after * 100 <= before * 105))
}
for arch in x86_64 aarch64; do
  round_trip $arch "$(zlib_from "codeview-$arch" clang --target=$arch-pc-windows-msvc -gcodeview -ffunction-sections)"/*.o
done
in_lldb lifted.dll 'type lookup inflate_state'
has lldb.txt 'inflate_mode mode;' 'unsigned short lens\[320\];'

cat >shapes.rs <<'END'
pub enum Shape { Dot, Circle { radius: u32 } }
#[no_mangle] pub fn total(shapes: &[Shape], names: Vec<String>) -> Option<u32> {
    shapes.iter().zip(names).map(|(shape, name)| match shape { Shape::Dot => name.len() as u32, Shape::Circle { radius } => *radius }).max()
}
END
"$CACHE/rust/bin/rustc" -g -O -Cpanic=abort --crate-type lib --emit obj --target x86_64-pc-windows-msvc shapes.rs
round_trip x86_64 shapes.o
records lifted.pdb --types
has pdb.txt 'LF_UNION.*`enum2\$<shapes::Shape>`.*sizeof 8' 'LF_MEMBER \[name = `radius`.*offset = 4'

cat >box.cpp <<'END'
namespace geo {
struct Base { int id : 3; virtual int area(); int area(int); static int count; static const int sides = 6; enum Side { left = -1 }; };
struct Box : Base { Side side; int Base::*field; };
int Base::count;
int Base::area() { static int calls; return calls++ + sides; }
thread_local Box box;
}
END
msvc_cc -g -gcodeview box.cpp
lift_all box.obj
json lifted/box.json '.types as $all | .types[] | select(.name == "Base" and .kind == "struct") | [$all[.within].name, (.members[] | .name + (.value // "" | tostring))]' \
  '["geo","__vfptr","id","count","sides6","area","area"]'
json lifted/box.json '[.symbols[].debug | select(.member) | .name] | sort' '["area","count"]'
json lifted/box.json '[.types[] | select(.kind == "enum").values[].value]' '[-1]'

# The first type's length runs past the section's end.
python - <<'END'
import re, subprocess
headers = subprocess.run(['llvm-readobj', '--sections', 'box.obj'], stdout=subprocess.PIPE, text=True, check=True).stdout
at = int(re.search(r'\.debug\$T.*?PointerToRawData: (\w+)', headers, re.S)[1], 16) + 4
data = open('box.obj', 'rb').read()
open('damaged.obj', 'wb').write(data[:at] + b'\xf0\xff' + data[at + 2:])
END
exits 1 "$DOWNHAUL" lift damaged.obj
has err.txt 'damaged\.obj.*CodeView.*the type at 0x4 of \.debug\$T'
