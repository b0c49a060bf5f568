option(NNKERN_FUZZ "Also build nnkern-fuzz, the importer's libFuzzer target (clang only)" OFF)

set(schema ${CMAKE_CURRENT_BINARY_DIR}/schema_generated.h)
add_custom_command(OUTPUT ${schema} DEPENDS schema.fbs
                   COMMAND ${NNKERN_FLATC} --cpp --scoped-enums -o ${CMAKE_CURRENT_BINARY_DIR}
                           ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs)
add_custom_target(nnkern-tflite-schema DEPENDS ${schema})

function(nnkern_add_importer name)
  nnkern_add_program(${name} SOURCES map_weighted.cpp map_elementwise.cpp map_statistics.cpp map_movement.cpp
                     operation.cpp import.cpp model.cpp metadata.cpp npy.cpp exif.cpp ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(${name} nnkern-tflite-schema)
endfunction()

nnkern_add_importer(nnkern-tflite main.cpp run.cpp files.cpp out_folder.cpp photo.cpp stb.cpp
                    USES cli11 flatbuffers fmt stb)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)  # CLI11 alone
set_source_files_properties(stb.cpp PROPERTIES COMPILE_OPTIONS "-w;-ffp-contract=off")

nnkern_add_command_test(tflite-help 0 "Limits: " nnkern-tflite --help)
nnkern_add_command_test(tflite-foreign-file 2 "not a TFLite model" nnkern-tflite ${CMAKE_CURRENT_LIST_FILE})

if(NNKERN_FUZZ)
  nnkern_add_importer(nnkern-fuzz fuzz.cpp USES flatbuffers fmt)
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(nnkern-fuzz PRIVATE ${sanitizers} -UNDEBUG)
  target_link_options(nnkern-fuzz PRIVATE ${sanitizers})
endif()
