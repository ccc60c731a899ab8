# A project outside Tightlane that links its kernels, and checks one of its own.
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH="$(tightlane --cmake-prefix)"
#   cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(MyEngine LANGUAGES CXX)

find_package(Tightlane 0.2 REQUIRED)
enable_testing()

add_executable(engine engine.cc)
target_link_libraries(engine PRIVATE Tightlane::kernels)
if(Tightlane_KERNELS_DEVICE STREQUAL "cuda")
  target_link_libraries(engine PRIVATE CUDA::cudart_static)
  target_compile_definitions(engine PRIVATE ENGINE_ON_CUDA)
endif()
add_test(NAME engine COMMAND engine)
set_tests_properties(engine PROPERTIES SKIP_REGULAR_EXPRESSION "no GPU")

# It runs on a GPU if there is one, and on the CPU executor if not.
tightlane_add_tests(swiglu SOURCES swiglu.cu OPTIONS --cases 500)
