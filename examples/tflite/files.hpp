// Reading and writing whole files, and the list of labels.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "bad_input.hpp"

namespace nnkern::tflite {

class MappedFile {
 public:
  /// Refuses a file of more than `limit` bytes before reading any.
  MappedFile(const std::string& path, Index limit);

  std::string_view bytes() const { return {data_.get(), size_}; }

 private:
  std::shared_ptr<char> data_;
  std::size_t size_ = 0;
};

/// Gives `parse(the file's bytes)`, and puts the path before any error.
template <class Parse>
auto parse_file(const std::string& path, Index limit, const Parse& parse) try {
  return parse(MappedFile(path, limit).bytes());
} catch (const BadInput& error) {
  throw BadInput("{}: {}", path, error.what());
}

/// Makes the folder if need be. A file that is there stays as it was unless all of `bytes` could be written.
void write_file(const std::string& folder, const std::string& name, std::string_view bytes);

/// One label a line. Blank lines count only if it takes them to make up the number of `classes`.
std::vector<std::string> parse_labels(std::string_view text, Index classes);

}  // namespace nnkern::tflite
