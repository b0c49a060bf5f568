#include "report.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "limits.hpp"
#include "machine.hpp"

namespace nnkern::bench {
namespace {

/// Keeps text one cell, and keeps a spreadsheet from running it as a formula.
std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@") == 0) text = fmt::format("'{}", text);
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

enum class Worst { Highest, Lowest, Farthest };

/// The geometric mean and the worst of some rows' ratios.
struct Ratios {
  double log_sum = 0;
  int count = 0;
  double worst = 0;
  const Row* worst_row = nullptr;
};

/// `ratio_of` gives 0 for a row that has no part in the comparison.
void print_ratios(const Report& report, const std::string& title, Worst worst,
                  const std::function<double(const Row&)>& ratio_of) {
  const auto badness = [&](double ratio) {
    if (worst == Worst::Farthest) return std::max(ratio, 1 / ratio);
    return worst == Worst::Highest ? ratio : -ratio;
  };
  std::map<std::pair<std::string, std::string>, Ratios> groups;
  for (const Row& row : report.rows) {
    const double ratio = ratio_of(row);
    if (ratio == 0) continue;
    Ratios& group = groups[{row.family, row.precision.name}];
    group.log_sum += std::log(ratio);
    if (group.count++ == 0 || badness(ratio) > badness(group.worst)) {
      group.worst = ratio;
      group.worst_row = &row;
    }
  }
  if (groups.empty()) return;
  fmt::print("\n{}\n{:16}{:12}{:>5}{:>9}{:>7}\n", title, "family", "type", "rows", "geomean", "worst");
  for (const auto& [key, group] : groups) {
    fmt::print("{:16}{:12}{:5}{:9.2f}{:7.2f}  {} {}\n", key.first, key.second, group.count,
               std::exp(group.log_sum / group.count), group.worst, group.worst_row->layer,
               name_of(group.worst_row->layout));
  }
}

}  // namespace

void print_machine(const Report& report) {
  fmt::print("CPU: {}\nISA: {}\n", cpu_name(), build_name());
  for (const MultiplyRates& rates : report.rates) {
    fmt::print("Multiply limit on {} thread{}: float32 {:.1f}, 8-bit {:.1f} GMAC/s\n", rates.threads,
               rates.threads == 1 ? "" : "s", rates.float32 * 1e-9, rates.int8 * 1e-9);
  }
}

void print_table(const Report& report) {
  std::size_t width = 5;
  for (const Row& row : report.rows) width = std::max(width, row.layer.size());
  fmt::print("\n{:{}}  {:12}{:7}{:>7}{:>11}{:>8}{:>8}  {:15}{}\n", "layer", width, "type", "layout",
             "threads", "us", "GMAC/s", "GB/s", "share of limit", "kernel");
  for (const Row& row : report.rows) {
    const std::string rate = row.macs > 0 ? fmt::format("{:.1f}", row.macs / row.time * 1e-9) : "-";
    fmt::print("{:{}}  {:12}{:7}{:7}{:11.2f}{:>8}{:8.1f}  {:4.0f}% {:9}{}\n", row.layer, width,
               row.precision.name, name_of(row.layout), row.threads, row.time * 1e6, rate,
               static_cast<double>(row.bytes) / row.time * 1e-9, row.share_of_limit() * 100, row.limit_name(),
               row.kernel.empty() ? "-" : row.kernel);
  }
}

void print_kernels(const Report& report) {
  std::size_t width = 5;
  for (const Row& row : report.rows) width = std::max(width, row.layer.size());
  fmt::print("\n{:{}}  {:12}{:7}{:>7}{:>11}{:>7}    {}\n", "layer", width, "type", "layout", "threads", "us",
             "speed", "kernel");
  const Row* chosen = nullptr;
  for (const Row& row : report.rows) {
    const auto key = [](const Row& of) {
      return std::tie(of.layer, of.precision.name, of.layout, of.threads);
    };
    if (chosen != nullptr && key(row) != key(*chosen)) fmt::print("\n");
    if (chosen == nullptr || key(row) != key(*chosen)) chosen = &row;
    fmt::print("{:{}}  {:12}{:7}{:7}{:11.2f}{:7.2f}  {} {}\n", row.layer, width, row.precision.name,
               name_of(row.layout), row.threads, row.time * 1e6, chosen->time / row.time,
               row.chosen ? '*' : ' ', row.kernel);
  }
  fmt::print(
      "\n* marks nnkern's own choice, against which the speeds are given. Those that sum in f16 run only if "
      "asked for.\n");
}

void print_csv(const Report& report) {
  fmt::print("layer,type,layout,threads,impl,us,macs,bytes,multiply_us,copy_us,share,family,kernel,chosen\n");
  for (const Row& row : report.rows) {
    fmt::print("{},{},{},{},nnkern,{:.3f},{:.0f},{},{:.3f},{:.3f},{:.3f},{},{},{:d}\n", csv_cell(row.layer),
               row.precision.name, name_of(row.layout), row.threads, row.time * 1e6, row.macs, row.bytes,
               row.multiply_time * 1e6, row.copy_time * 1e6, row.share_of_limit(), row.family,
               csv_cell(row.kernel), row.chosen);
  }
}

void print_summary(const Report& report) {
  using Key = std::tuple<std::string, std::string, Layout, int>;
  std::map<Key, double> times;
  for (const Row& row : report.rows)
    times[{row.layer, row.precision.name, row.layout, row.threads}] = row.time;
  const auto relative = [&](const Row& row, const char* type, Layout layout, int threads) {
    const auto other = times.find({row.layer, type, layout, threads});
    return other != times.end() ? other->second / row.time : 0;
  };
  const auto inverse = [](double ratio) { return ratio > 0 ? 1 / ratio : 0; };
  const int base = report.rates.front().threads;

  print_ratios(report, "Time over float32's", Worst::Highest, [&](const Row& row) {
    if (row.threads != base || row.precision.type == Float32) return 0.0;
    return inverse(relative(row, name_of(Float32), row.layout, base));
  });
  print_ratios(report, "Time in NCHW over time in NHWC", Worst::Farthest, [&](const Row& row) {
    if (row.threads != base || row.layout != NCHW) return 0.0;
    return inverse(relative(row, row.precision.name, NHWC, base));
  });
  print_ratios(report, "Share of the limit", Worst::Lowest, [&](const Row& row) {
    return row.threads == base && row.precision.type == Float32 ? row.share_of_limit() : 0;
  });
  for (const MultiplyRates& rates : report.rates) {
    if (rates.threads == base) continue;
    for (const bool slow : {true, false}) {
      const std::string title = fmt::format("Speed on {} threads over speed on {}, layers {} a millisecond",
                                            rates.threads, base, slow ? "over" : "under");
      print_ratios(report, title, Worst::Lowest, [&](const Row& row) {
        const double gain = relative(row, row.precision.name, row.layout, base);
        return row.threads == rates.threads && (gain * row.time > 1e-3) == slow ? gain : 0;
      });
    }
  }
}

}  // namespace nnkern::bench
