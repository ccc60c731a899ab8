# How kernel source is compiled for each device.
include_guard(GLOBAL)

# These also go into the program, which builds users' sources with them. The worker defines the
# callbacks, so no sanitizer runtime is linked. Vectorised loops would make accesses too wide to be
# instrumented.
set(TIGHTLANE_INSTRUMENTATION
    "-gline-tables-only -fno-vectorize -fno-slp-vectorize -fno-unroll-loops \
-fno-sanitize=all -fsanitize=thread -fsanitize-coverage=inline-8bit-counters \
-mllvm -tsan-instrument-func-entry-exit=0 -mllvm -tsan-instrument-atomics=0 \
-mllvm -tsan-instrument-read-before-write"
    CACHE INTERNAL "")

# tightlane_device_sources(TARGET DEVICE SOURCE...): adds sources to a target and compiles them for
# a device. CMake keeps one language for a file in each directory, so one directory can build a
# .cu file for only one device.
function(tightlane_device_sources target device)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden HIP_VISIBILITY_PRESET hidden
    LINKER_LANGUAGE CXX)
  # No contraction: a result's bits must not depend on which path the compiler fused.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX,HIP>:-Wall;-Wextra;-Wno-missing-field-initializers>"
    "$<$<COMPILE_LANGUAGE:CXX,HIP>:-ffp-contract=off;-fno-strict-aliasing>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>")

  if(device STREQUAL "cuda")
    set(language CUDA)
  elseif(device STREQUAL "hip")
    set(language HIP)
  else()
    set(language CXX)
    set(wave_size 32)
    if(device STREQUAL "cpu64")
      set(wave_size 64)
    endif()
    target_compile_definitions(${target} PRIVATE TIGHTLANE_CPU_WAVE_SIZE=${wave_size})
    target_link_libraries(${target} PRIVATE tightlane_abi)
    target_compile_options(${target} PRIVATE "SHELL:${TIGHTLANE_INSTRUMENTATION}")
  endif()

  list(FILTER ARGN INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE ${language})
  # clang-tidy runs every command that it finds for a file, and cannot read nvcc's.
  if(NOT device STREQUAL "cpu")
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endfunction()
