# With the manual's line, cmake builds a library and a program, and finds the linker's features.
source "$ACCEPTANCE/support/installing.bash"
as_installed
project
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.24)
project(answer C)
include(CheckLinkerFlag)
check_linker_flag(C LINKER:--version-script=${CMAKE_SOURCE_DIR}/answer.map HAS_SCRIPTS)
check_linker_flag(C LINKER:--frobnicate HAS_NONSENSE)
if(NOT HAS_SCRIPTS OR HAS_NONSENSE)
  message(FATAL_ERROR "the linker's options are misjudged")
endif()
add_library(whole STATIC answer.c)
set_target_properties(whole PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(answer SHARED empty.c)
set_target_properties(answer PROPERTIES SOVERSION 1)
target_link_libraries(answer PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,whole>")
target_link_options(answer PRIVATE LINKER:--version-script=${CMAKE_SOURCE_DIR}/answer.map)
add_executable(main main.c)
target_link_libraries(main answer)
install(TARGETS answer main)
END
: >empty.c
follow 'LDFLAGS="-B$LINKERS" cmake'
cmake --build build
built build/libanswer.so build/main
# Installing edits the run path in place.
cmake --install build --prefix prefix
built prefix/lib*/libanswer.so prefix/bin/main
