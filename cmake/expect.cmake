# Runs COMMAND, and fails unless it exits with STATUS and its output matches PATTERN.
execute_process(COMMAND ${COMMAND} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(NOT status STREQUAL STATUS OR NOT output MATCHES "${PATTERN}")
  message(FATAL_ERROR "expected exit code ${STATUS} and \"${PATTERN}\", got ${status} and:\n${output}")
endif()
