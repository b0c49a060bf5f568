#include "layer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <fstream>
#include <set>

namespace nnkern::bench {
namespace {

constexpr Index largest_number = 1 << 24;
constexpr std::size_t largest_file = 1 << 20;

struct NumberColumn {
  std::string_view name;
  Index Layer::*field;
  Index lowest;
};

constexpr std::array<NumberColumn, 10> number_columns{{{"n", &Layer::n, 1},
                                                       {"h", &Layer::h, 1},
                                                       {"w", &Layer::w, 1},
                                                       {"c_in", &Layer::c_in, 1},
                                                       {"c_out", &Layer::c_out, 1},
                                                       {"kernel", &Layer::kernel, 1},
                                                       {"stride", &Layer::stride, 1},
                                                       {"dilation", &Layer::dilation, 1},
                                                       {"pad", &Layer::pad, 0},
                                                       {"groups", &Layer::groups, 1}}};

using Record = std::vector<std::string>;

/// Removes one record from the front of `text`. Cells are trimmed, and may be quoted as in RFC 4180.
Record take_record(std::string_view& text, char separator) {
  Record cells(1);
  bool quoted = false;
  while (!text.empty()) {
    const char c = text.front();
    text.remove_prefix(1);
    if (c == '"' && quoted && text.starts_with('"')) {
      cells.back() += c;
      text.remove_prefix(1);
    } else if (c == '"' && (quoted || cells.back().find_first_not_of(' ') == std::string::npos)) {
      quoted = !quoted;
    } else if (c == separator && !quoted) {
      cells.emplace_back();
    } else if ((c == '\n' || c == '\r') && !quoted) {
      if (c == '\r' && text.starts_with('\n')) text.remove_prefix(1);
      break;
    } else {
      cells.back() += c;
    }
  }
  if (quoted) throw BadInput("a quote is not closed");
  for (std::string& cell : cells) {
    cell.erase(cell.find_last_not_of(" \t") + 1);
    cell.erase(0, cell.find_first_not_of(" \t"));
  }
  return cells;
}

/// The first comma, semicolon or tab, which is in the header: no column's name holds one.
char separator_of(std::string_view text) {
  const std::size_t at = text.find_first_of(",;\t", text.find_first_not_of(" \t\r\n"));
  return at == std::string_view::npos ? ',' : text[at];
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

bool is_known(std::string_view name) {
  return name == "name" || name == "op" || name == "from" ||
         std::ranges::count(number_columns, name, &NumberColumn::name) > 0;
}

/// The columns' names, in lower case.
Record to_header(const Record& cells) {
  Record header;
  for (const std::string& cell : cells) {
    const std::string name = lower_case(cell);
    if (is_known(name) && std::ranges::count(header, name) > 0)
      throw BadInput(fmt::format("the header has the column \"{}\" twice", name));
    header.push_back(name);
  }
  for (const char* column : {"name", "op", "c_in"}) {
    if (std::ranges::count(header, column) == 0)
      throw BadInput(fmt::format("the header has no column \"{}\", but \"{:.200}\"; --list shows the format",
                                 column, fmt::format("{}", fmt::join(cells, "\", \""))));
  }
  return header;
}

/// Other columns may hold remarks. But a number in one may be meant for a column that the header lacks, whose
/// default would then make another layer.
void check_for_misspelling(const Record& header, const Record& cells) {
  std::vector<std::string_view> missing;
  for (const NumberColumn& column : number_columns) {
    if (std::ranges::count(header, column.name) == 0) missing.push_back(column.name);
  }
  // A data frame saves its row numbers in a first column without a name.
  for (std::size_t at = header[0].empty() ? 1 : 0; at < cells.size() && !missing.empty(); ++at) {
    if (is_known(header[at]) || cells[at].find_first_of("0123456789") == std::string::npos) continue;
    throw BadInput(fmt::format(
        "the unknown column \"{:.40}\" holds \"{:.40}\": if it is none of {}, remove it or call it \"from\"",
        header[at], cells[at], fmt::join(missing, ", ")));
  }
}

Layer to_layer(const Record& header, const Record& cells) {
  if (cells.size() > header.size()) {
    throw BadInput(fmt::format("{} cells, but the header has {}", cells.size(), header.size()));
  }
  check_for_misspelling(header, cells);
  const auto cell = [&](std::string_view column) {
    const auto at = detail::to_size(std::find(header.begin(), header.end(), column) - header.begin());
    return at < cells.size() ? cells[at] : std::string();
  };
  Layer layer{.name = cell("name"), .op = lower_case(cell("op"))};
  const auto is_control = [](unsigned char c) { return c < ' '; };
  if (layer.name.empty() || layer.name.size() > 100 || std::ranges::any_of(layer.name, is_control)) {
    throw BadInput("the name must be one line of 1 to 100 characters");
  }
  for (const NumberColumn& column : number_columns) {
    const std::string text = cell(column.name);
    if (text.empty()) continue;
    Index& value = layer.*column.field;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    // Data frames write a column of integers with gaps as 56.0.
    const bool whole = error == std::errc() && (*end == '\0' || std::string_view(end) == ".0");
    if (!whole || value < column.lowest || value > largest_number) {
      throw BadInput(fmt::format("{} is \"{:.40}\", not a whole number from {} to {}", column.name, text,
                                 column.lowest, largest_number));
    }
  }
  if (layer.c_in == 0) throw BadInput("c_in is empty");
  if ((layer.h == 0) != (layer.w == 0)) throw BadInput("give both h and w, or neither");
  if (layer.c_out == 0) layer.c_out = layer.c_in;
  return layer;
}

}  // namespace

std::vector<Layer> parse_layers(std::string_view text, std::string_view source) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos) throw BadInput(fmt::format("{} is not UTF-8 text", source));
  std::vector<Layer> layers;
  std::set<std::string> names;
  Record header;
  const bool declared = text.starts_with("sep=") && text.size() > 4;  // Excel's own first line
  const char separator = declared ? text[4] : separator_of(text);
  if (declared) text.remove_prefix(5);
  for (int line = 1; !text.empty(); ++line) {
    try {
      const Record cells = take_record(text, separator);
      if (std::ranges::all_of(cells, [](const std::string& cell) { return cell.empty(); })) continue;
      if (header.empty()) {
        header = to_header(cells);
        continue;
      }
      layers.push_back(to_layer(header, cells));
      if (!names.insert(layers.back().name).second) {
        throw BadInput(fmt::format("the name \"{}\" is used twice", layers.back().name));
      }
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("{}, line {}: {}", source, line, error.what()));
    }
  }
  if (layers.empty()) throw BadInput(fmt::format("{} lists no layers", source));
  return layers;
}

std::vector<Layer> read_layers(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(largest_file + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) throw BadInput(fmt::format("cannot read {}", path));
  text.resize(detail::to_size(file.gcount()));
  if (text.size() > largest_file) throw BadInput(fmt::format("{} is over the limit of 1 MiB", path));
  return parse_layers(text, path);
}

}  // namespace nnkern::bench
