# CTest runs this, with the variables that tightlane_add_tests wrote, to add a test for each kernel.
cmake_policy(VERSION 3.25)

foreach(folder IN ITEMS ${include_directories})
  list(APPEND selection -I ${folder})
endforeach()
foreach(define IN ITEMS ${defines})
  list(APPEND selection -D ${define})
endforeach()

execute_process(COMMAND ${program} list kernels ${selection}
                RESULT_VARIABLE status OUTPUT_VARIABLE listing ERROR_QUIET)
string(REGEX MATCHALL "[^\n]+" lines "${listing}")
list(FILTER lines INCLUDE REGEX "  op ")  # A module may print as it loads.
if(NOT status EQUAL 0 OR NOT lines)
  # This one shows the cause: a compiler's error, say.
  add_test(${name} ${program} check ${selection} --out ${reports}/${name} ${options})
  set_tests_properties(${name} PROPERTIES
    SKIP_REGULAR_EXPRESSION "^tightlane: (device [a-z0-9]+ is absent|[^\n]+ that needs a GPU)")
  return()
endif()

foreach(line IN LISTS lines)
  string(REGEX REPLACE "  +op .*" "" kernel "${line}")
  string(REGEX REPLACE "([][*?\\\\])" "\\\\\\1" glob "${kernel}")
  string(MAKE_C_IDENTIFIER "${kernel}" folder)
  add_test("${name}.${kernel}" ${program} check ${selection} "--kernel=${glob}"
           --out ${reports}/${name}/${folder} ${options})
endforeach()
