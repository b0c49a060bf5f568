find_library(NNKERN_ONEDNN dnnl PATHS ${NNKERN_ONEDNN_DIR}/lib NO_DEFAULT_PATH REQUIRED)

add_library(nnkern-bridge MODULE bridge.cpp onednn.cpp)
nnkern_configure(nnkern-bridge fmt json)
target_include_directories(nnkern-bridge SYSTEM PRIVATE ${NNKERN_ONEDNN_DIR}/include)
target_link_libraries(nnkern-bridge PRIVATE nnkern-workloads ${NNKERN_ONEDNN})
set_target_properties(nnkern-bridge PROPERTIES CXX_VISIBILITY_PRESET hidden
                                               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
