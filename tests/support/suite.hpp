#pragma once

namespace nnkern::test {

/// Runs the tests that the command line selects, and tells whether all passed.
bool run_suite(int argc, char** argv);

}  // namespace nnkern::test
