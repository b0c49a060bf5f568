// A valid call of every operator, for the tests that hold all of them to one promise.
#pragma once

#include "source.hpp"
#include "subjects.hpp"

namespace nnkern::test {

struct Example {
  Subject subject = {};
  std::vector<Sample> inputs = {};
  Range results = {};    ///< what a quantised output should cover
  bool arranged = true;  ///< the output is an image in the source's layout, and not the same in both

  /// A quantisation that the output may have. It does not depend on the results.
  Quantization output(Source& source) const;
};

struct Recipe {
  std::string name = {};

  /// `size` has even extents, and at least four rows and columns. From one seed, an example holds the same
  /// real numbers in either layout.
  std::function<Example(Source& source, Image size)> make = {};
};

const std::vector<Recipe>& catalog();

}  // namespace nnkern::test
