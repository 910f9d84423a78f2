# A slip in a section's name does not lose the section in silence.
source "$ACCEPTANCE/support/program.bash"
assemble parts <<<'.globl _start; _start: ret; .data; .long 1; .section .vectors, "a"; .long _start'
try() {
  printf '%s\n' 'region = rom,0x1000,0x1000,rwx' "$@" >board.layout
  bare parts.o --layout board.layout -o out
}
for name in '".vectors"' '.vectors;' '.vectors*' '.vectors .text' '.vectors // first' 'KEEP(.vectors)'; do
  refused 1 'board\.layout:2' "no section's name" -- try "section = $name"
done
exits 0 try 'section = .vector' 'load-region = data,rom'
has err.txt 'warning: board\.layout:2: .*did you mean \.vectors\?'
has err.txt 'warning: board\.layout:3: .*did you mean \.data\?'
exits 0 try 'section = .fast' 'run-region = .elsewhere,rom'
has err.txt 'warning: board\.layout:2: no input has a section \.fast' 'warning: board\.layout:3: .*\.elsewhere'
# The usual sections are known by name, whether or not this image has them.
exits 0 try 'section = .vectors' 'section = .sdata' 'section = .got'
lacks err.txt warning

for text in '' '# made by a script'; do
  printf '%s' "$text" >board.layout
  refused 1 'board\.layout.* states nothing' -- bare parts.o --layout board.layout -o out
done
