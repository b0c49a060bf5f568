option(NNKERN_TEST_RUNNER "Build the suite as the one file runner.cpp: less work in all, but on one core" OFF)

if(NNKERN_TEST_RUNNER)
  set(suite runner.cpp)
else()
  file(GLOB suite CONFIGURE_DEPENDS *.cpp support/*.cpp)
  list(FILTER suite EXCLUDE REGEX "/runner\\.cpp$")
  set_source_files_properties(support/catch.cpp PROPERTIES COMPILE_OPTIONS -O0)  # Catch2 itself
endif()
nnkern_add_program(nnkern-tests SOURCES ${suite} USES catch2 fmt)
target_compile_options(nnkern-tests PRIVATE -UNDEBUG)
add_test(NAME suite COMMAND nnkern-tests)

file(GLOB cases CONFIGURE_DEPENDS cases/*.cpp)
nnkern_add_program(nnkern-cases SOURCES ${cases} USES cli11 fmt json)
set_source_files_properties(cases/main.cpp PROPERTIES COMPILE_OPTIONS -O0)  # mostly CLI11
set_source_files_properties(cases/read.cpp PROPERTIES COMPILE_OPTIONS -O1)

set(samples ${CMAKE_CURRENT_SOURCE_DIR}/cases/samples)
nnkern_add_command_test(cases-passing 0 "3 passed, 0 failed" nnkern-cases ${samples}/passing.json)
nnkern_add_command_test(cases-reference 0 "3 passed, 0 failed" nnkern-cases --ref ${samples}/passing.json)
nnkern_add_command_test(cases-failing 1 "0 passed, 4 failed" nnkern-cases ${samples}/failing.json)
nnkern_add_command_test(cases-misspelt 2 "no parameter" nnkern-cases ${samples}/misspelt.json)
nnkern_add_command_test(cases-not-json 2 "not JSON" nnkern-cases ${samples}/../README.md)
