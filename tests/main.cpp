#include "support/suite.hpp"

int main(int argc, char** argv) { return nnkern::test::run_suite(argc, argv) ? 0 : 1; }
