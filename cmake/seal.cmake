# Joins OBJECTS into the one object OUTPUT, in which only the symbols that match KEEP, and ordinary functions if
# KEEP_STRONG, are still global. All inline code is then private to it; src/sealed.hpp says why that matters.
#   cmake -DLINKER=... -DNM=... -DOBJCOPY=... -DOBJECTS=... -DOUTPUT=... -DKEEP=... -P seal.cmake
execute_process(COMMAND ${LINKER} -r --force-group-allocation -o ${OUTPUT}.joined ${OBJECTS} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${NM} -P -g --defined-only ${OUTPUT}.joined OUTPUT_FILE ${OUTPUT}.symbols
                COMMAND_ERROR_IS_FATAL ANY)
if(KEEP_STRONG)
  string(APPEND KEEP "|^[^ ]+ T ")
endif()
file(STRINGS ${OUTPUT}.symbols kept REGEX "${KEEP}")
list(TRANSFORM kept REPLACE " .*" "\n")
file(WRITE ${OUTPUT}.symbols ${kept})
execute_process(COMMAND ${OBJCOPY} --keep-global-symbols=${OUTPUT}.symbols ${OUTPUT}.joined ${OUTPUT}
                COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE ${OUTPUT}.joined ${OUTPUT}.symbols)
