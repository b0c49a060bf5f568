# The layers as workloads, shared by nnkern-bench and the comparison with other libraries.
file(GLOB operators CONFIGURE_DEPENDS operators/*.cpp)
add_library(nnkern-workloads OBJECT ${operators} builtin_layers.cpp layer.cpp limits.cpp machine.cpp
                                    operators.cpp workload.cpp)
nnkern_configure(nnkern-workloads fmt)
set_target_properties(nnkern-workloads PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

nnkern_add_program(nnkern-bench SOURCES main.cpp measure.cpp report.cpp USES cli11 fmt)
target_link_libraries(nnkern-bench PRIVATE nnkern-workloads)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)  # mostly CLI11

nnkern_add_program(nnkern-bench-streaming SOURCES streaming.cpp USES fmt)
target_compile_options(nnkern-bench-streaming PRIVATE -O3)  # so that its plain loops are vectorised

if(NNKERN_ONEDNN_DIR)  # set by bench/compare-peers
  add_subdirectory(peers)
endif()

set(lists ${CMAKE_CURRENT_SOURCE_DIR}/samples)
nnkern_add_command_test(bench-every-operator 0 "rows right, 0 wrong" nnkern-bench
                        --layers ${lists}/small.csv --rounds 1 --threads 1,2 --summary)
nnkern_add_command_test(bench-csv 0 "layer,type,layout,threads,impl,us.*dw_tiny,qasymm8,NHWC,1,nnkern,[0-9]"
                        nnkern-bench --quick --csv --filter dw_tiny --type qasymm8 --layout NHWC)
nnkern_add_command_test(bench-kernels 0 "1.00  \\* winograd[^\n]*\n[^*]* dot f32.*rows right, 0 wrong" nnkern-bench
                        --kernels --quick --filter conv_3x3_fire --type float32 --layout NHWC)
nnkern_add_command_test(bench-spreadsheet 0 "\"'=sum, or not\",float32" nnkern-bench --quick --csv
                        --layers ${lists}/spreadsheet.csv)
foreach(list semicolons tabs)
  nnkern_add_command_test(bench-${list} 0 "\"halved, once\",float32" nnkern-bench --quick --csv
                          --layers ${lists}/${list}.csv)
endforeach()
nnkern_add_command_test(bench-misspelt 2 "line 2: the unknown column \"strides\" .* stride," nnkern-bench
                        --layers ${lists}/misspelt.csv)
nnkern_add_command_test(bench-bad-number 2 "line 3: c_in is \"many\"" nnkern-bench --layers ${lists}/bad.csv)
nnkern_add_command_test(bench-too-large 2 "layer vast: .* over the limit" nnkern-bench
                        --layers ${lists}/vast.csv)
nnkern_add_command_test(bench-no-file 2 "cannot read" nnkern-bench --layers ${lists}/absent.csv)
nnkern_add_command_test(bench-no-match 2 "matches no layer" nnkern-bench --filter nothing)
nnkern_add_command_test(bench-bad-type 2 "--type" nnkern-bench --type int4)
nnkern_add_command_test(bench-streaming 0 "plain loops.*a plan with a State" nnkern-bench-streaming)
