include(${PROJECT_SOURCE_DIR}/cmake/ModuleBuild.cmake)

# Declarations know no device, so each is compiled once for all of them.
function(conformance_object target source)
  add_library(${target} OBJECT ${source})
  target_link_libraries(${target} PRIVATE tightlane_abi)
  target_include_directories(${target} PRIVATE . ${TIGHTLANE_KERNELS_DIR}/include)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endfunction()

conformance_object(tightlane_binding binding.cc)

file(GLOB declarations CONFIGURE_DEPENDS declarations/*.cc)
foreach(declaration IN LISTS declarations)
  cmake_path(GET declaration STEM op)
  list(APPEND ops ${op})
  conformance_object(tightlane_declare_${op} ${declaration})
endforeach()

file(GLOB patches CONFIGURE_DEPENDS defects/*.patch)
foreach(device IN LISTS TIGHTLANE_DEVICES)
  conformance_object(tightlane_entry_${device} entry.cc)
  target_compile_definitions(tightlane_entry_${device} PRIVATE TIGHTLANE_DEVICE_NAME="${device}")
  tightlane_module(tightlane_module_${device} ${device} ${TIGHTLANE_HOME}/${device}/kernels.so ${ops})

  add_custom_target(tightlane_modules_${device})
  add_dependencies(tightlane_modules_${device} tightlane_module_${device})
  foreach(patch IN LISTS patches)
    cmake_path(GET patch STEM defect)
    tightlane_defect(tightlane_defect_${device}_${defect} ${device} ${patch})
    add_dependencies(tightlane_modules_${device} tightlane_defect_${device}_${defect})
  endforeach()
endforeach()
