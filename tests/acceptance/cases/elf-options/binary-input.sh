# -b binary makes data of any file, between symbols that are named for its path.
source "$ACCEPTANCE/support/gnu.bash"
mkdir assets
printf '{ hello' >assets/a-1.txt
cat >main.c <<'E'
#include <stdio.h>
extern char _binary_assets_a_1_txt_start[], _binary_assets_a_1_txt_end[];
int main(void) { fwrite(_binary_assets_a_1_txt_start, 1, _binary_assets_a_1_txt_end - _binary_assets_a_1_txt_start, stdout); }
E
link main.c -Wl,-b,binary,assets/a-1.txt,-b,default -o main
runs '{ hello' ./main
"$LD_GNU" -r --format=binary assets/a-1.txt -o data.o
nm data.o >symbols.txt
has symbols.txt '^0*7 A _binary_assets_a_1_txt_size'
link main.c data.o -o main
runs '{ hello' ./main
