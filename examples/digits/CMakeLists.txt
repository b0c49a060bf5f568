nnkern_add_program(nnkern-digits SOURCES main.cpp USES fmt)
nnkern_add_command_test(digits 0 "qsymm16 +NCHW" nnkern-digits)
nnkern_add_command_test(digits-argument 2 "takes no arguments" nnkern-digits --fast)
