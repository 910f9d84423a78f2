# A C++ program runs with libstdc++ in it or as a DLL, however many of the DLL's variables it uses, and once stripped.
source "$ACCEPTANCE/support/pe.bash"
cat >main.cpp <<'END'
#include <iostream>
#include <map>
#include <stdexcept>
template <class T> struct Named { static inline std::string name = "inline"; virtual ~Named() {} };
#ifdef MORE
const void *one_more = &std::cerr;
#endif
int main() {
  try { std::map<int, int>().at(2); } catch (std::exception &e) { std::cout << e.what(); }
  std::cout << ' ' << Named<int>().name << std::endl;
}
END
for dll in libstdc++-6.dll libgcc_s_seh-1.dll; do ln -s "$(x86_64-w64-mingw32-g++ -print-file-name=$dll)" .; done
for options in -UMORE -DMORE '-static -Wl,--gc-sections'; do
  mingw_gxx -g -ffunction-sections -fdata-sections main.cpp $options -o main.exe
  prints 'map::at inline' main.exe
done
x86_64-w64-mingw32-strip main.exe
prints 'map::at inline' main.exe
