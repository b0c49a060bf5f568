// Catch2 2 is compiled here; Catch2 3 is linked as a library.
#define CATCH_CONFIG_RUNNER
#include "catch.hpp"

#if NNKERN_CATCH_VERSION == 3
#include <catch2/catch_session.hpp>
#endif

#include "suite.hpp"

bool nnkern::test::run_suite(int argc, char** argv) { return Catch::Session().run(argc, argv) == 0; }
