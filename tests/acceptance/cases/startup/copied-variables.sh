# gcc's code needs copies of the C library's variables, and the library uses those copies, under whichever name.
source "$ACCEPTANCE/support/startup.bash"
cat >main.c <<'END'
extern void *stdout;
extern char **environ, *optarg, *program_invocation_short_name;
extern int optind, signgam;
extern long timezone;
int fprintf(void *, const char *, ...), getopt(int, char **, const char *), clearenv(void), putenv(char *);
void tzset(void);
double lgamma(double);
int main(int argc, char **argv) {
  clearenv(), putenv("TZ=CET-1"), tzset(), getopt(argc, argv, "a:"), lgamma(-0.5);
  fprintf(stdout, "%s %ld %s %d %s %d", environ[0], timezone, optarg, optind, program_invocation_short_name, signgam);
}
END
# runs ARCH ENV LINKAGE FLAG...
runs() {
  "$1-linux-gnu-gcc" -O1 -fno-builtin -fstack-protector-all "${@:4}" -c main.c
  imports "$1" fprintf getopt clearenv putenv tzset math:lgamma data:{stdout,environ,optarg,optind,timezone,signgam} \
    data:program_invocation_short_name
  quietly main.o imports.json -t "linux-$1-$2" -k bin --linkage "$3" -o main
  same "$(on_linux "$1" ./main -a b)" 'TZ=CET-1 -3600 b 3 main -1'
}
runs aarch64 gnu dynamic -fno-pic
runs riscv64 gnu dynamic -fno-pic
runs x86_64 musl pie -fPIE
runs x86_64 gnu pie -fPIE
same "$(on_old_glibc ./main -a b)" 'TZ=CET-1 -3600 b 3 main -1'

echo 'extern char _IO_2_1_stdin_; int main(void) { return _IO_2_1_stdin_; }' >other.c
gcc -fPIE -c other.c
imports x86_64 data:_IO_2_1_stdin_
exits 1 "$DOWNHAUL" link other.o imports.json -t linux-x86_64-gnu -k bin -o other
has err.txt '_IO_2_1_stdin_ needs a copy.*-fPIC'
