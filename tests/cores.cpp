// Finding the big cores, and keeping a pool on them. The tests describe CPUs in folders of their own.
#include "nnkern/cores.hpp"

#ifdef __linux__
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <optional>

#include "nnkern/thread_pool.hpp"
#include "support/catch.hpp"

namespace cores_tests {
using namespace nnkern;
using namespace nnkern::detail::affinity;

constexpr const char* a53 = "0x00000000410fd034";
constexpr const char* a55 = "0x00000000412fd050";
constexpr const char* a72 = "0x00000000410fd082";
constexpr const char* a73 = "0x00000000410fd092";
constexpr const char* a76 = "0x00000000414fd0b0";
constexpr const char* a78 = "0x00000000411fd410";
constexpr const char* x1 = "0x00000000411fd440";

/// Equal CPUs and the text of their files. A null pointer leaves the file out.
struct Cluster {
  int count = 1;
  const char* capacity = nullptr;
  const char* khz = nullptr;
  const char* midr = nullptr;
};

/// A temporary folder laid out as Linux's /sys/devices/system/cpu.
class FakeCpus {
 public:
  /// The clusters' CPUs take the given numbers in turn, or 0, 1, 2 and so on.
  explicit FakeCpus(const std::vector<Cluster>& clusters, const CpuList& numbers = {}) {
    REQUIRE(mkdtemp(root_.data()) != nullptr);
    for (const Cluster& cluster : clusters) {
      for (int i = 0; i < cluster.count; ++i) {
        cpus_.push_back(numbers.empty() ? static_cast<int>(cpus_.size()) : numbers.at(cpus_.size()));
        write("cpu_capacity", cluster.capacity);
        write("cpufreq/cpuinfo_max_freq", cluster.khz);
        write("regs/identification/midr_el1", cluster.midr);
      }
    }
  }

  FakeCpus(const FakeCpus&) = delete;
  FakeCpus& operator=(const FakeCpus&) = delete;

  ~FakeCpus() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  CpuFolder folder() const { return {root_.c_str()}; }
  CpuList big() const { return big_cpus(cpus_, folder()); }

 private:
  void write(const char* name, const char* text) const {
    if (text == nullptr) return;
    const auto path = std::filesystem::path(root_) / ("cpu" + std::to_string(cpus_.back())) / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }

  std::string root_ = std::filesystem::temp_directory_path() / "nnkern-cpus-XXXXXX";
  CpuList cpus_;
};

CpuList big_of(const std::vector<Cluster>& clusters) { return FakeCpus(clusters).big(); }

CpuList from_to(int first, int last) {
  CpuList cpus(detail::to_size(last - first + 1));
  std::iota(cpus.begin(), cpus.end(), first);
  return cpus;
}

const std::vector<Cluster> rk3588{
    {4, "414", "1800000", a55}, {2, "1024", "2352000", a76}, {2, "1002", "2304000", a76}};
const std::vector<Cluster> phone{
    {4, "280", "1804800", a55}, {3, "820", "2419200", a78}, {1, "1024", "2841600", x1}};

TEST_CASE("the big cores are all but the slowest cluster", "[cores]") {
  CHECK(big_of(rk3588) == from_to(4, 7));
  CHECK(big_of({{4, "381", "1416000", a53}, {2, "1024", "1800000", a72}}) == from_to(4, 5));  // RK3399
  CHECK(big_of(phone) == from_to(4, 7));
  CHECK(big_of({{2, "1024"}, {4, "400"}}) == from_to(0, 1));
  CHECK(big_of({{2, "1024", "1500000"}, {2, "500", "2000000"}}) == from_to(0, 1));  // capacity outranks clock
}

TEST_CASE("the clock ranks cores that have no capacities, or equal ones", "[cores]") {
  const char* const capacity = GENERATE(as<const char*>(), nullptr, "1024");
  CHECK(big_of({{4, capacity, "1416000"}, {2, capacity, "1800000"}}) == from_to(4, 5));
  CHECK(big_of({{4, capacity, "1950000", a53}, {4, capacity, "1450000", a53}}) == from_to(0, 3));
  // A hybrid x86 chip, with two performance cores that boost higher than the rest.
  CHECK(big_of({{2, capacity, "5200000"}, {6, capacity, "5000000"}, {8, capacity, "3900000"}}) ==
        from_to(0, 7));
}

TEST_CASE("the design ranks cores whose clocks hardly differ", "[cores]") {
  CHECK(big_of({{2, nullptr, "1896000", a53}, {4, nullptr, "1800000", a73}}) == from_to(2, 5));  // S922X
  CHECK(big_of({{4, "1024", "2000000", a55}, {4, "1024", "2000000", a76}}) == from_to(4, 7));
  CHECK(big_of({{4, nullptr, nullptr, a53}, {2, nullptr, nullptr, a72}}) == from_to(4, 5));
  CHECK(big_of({{4, nullptr, "2400000", a78}, {2, nullptr, "2500000", x1}}) == from_to(4, 5));
}

TEST_CASE("cores that are alike are all big", "[cores]") {
  CHECK(big_of({{4, "1024", "2400000", a76}}) == from_to(0, 3));
  CHECK(big_of({{4, "1024", "1400000", a53}}) == from_to(0, 3));
  CHECK(big_of({{2, "1024", "5300000"}, {6, "1024", "4900000"}}) == from_to(0, 7));
  CHECK(big_of({{2, "1024"}, {6, "980"}}) == from_to(0, 7));
  // Two revisions of one design.
  CHECK(big_of({{2, "1024", nullptr, a76}, {2, "1000", nullptr, "0x413fd0b1"}}) == from_to(0, 3));
}

TEST_CASE("a file that some CPU lacks, or that holds no number, ranks nothing", "[cores]") {
  CHECK(big_of({{4}}) == from_to(0, 3));
  CHECK(big_cpus({0, 1}, {"/no/such/folder"}) == from_to(0, 1));
  const char* const broken = GENERATE(as<const char*>(), nullptr, "", "<unknown>");
  CHECK(big_of({{2, "1024", "2000000", a53}, {2, broken, broken, broken}}) == from_to(0, 3));
  CHECK(big_of({{2, "1024", "1000000"}, {2, broken, "2000000"}}) == from_to(2, 3));
}

TEST_CASE("the big cores are chosen among the allowed ones", "[cores]") {
  const FakeCpus board(rk3588);
  CHECK(big_cpus({2, 3, 5}, board.folder()) == CpuList{5});
  CHECK(big_cpus(from_to(0, 3), board.folder()) == from_to(0, 3));
  CHECK(big_cpus(from_to(4, 7), board.folder()) == from_to(4, 7));
  CHECK(big_cpus({1}, board.folder()) == CpuList{1});
  CHECK(big_cpus({}, board.folder()).empty());
  CHECK(big_cpus(from_to(4, 7), FakeCpus(phone).folder()) == CpuList{7});
}

/// This machine's CPUs, described so that the last alone is big. With only one, no thread has to move.
struct OneBigCore {
  const CpuList all = allowed_cpus();
  const CpuList big{all.back()};
  const int count = static_cast<int>(all.size());
  const FakeCpus fake{{{count - 1, "400"}, {1, "1024"}}, all};
  const CpuFolder folder = fake.folder();
};

/// The CPUs that each of a pool's threads may use. The jobs wait for each other, so each thread takes one.
std::vector<CpuList> cpus_of_threads(ThreadPool& pool) {
  std::vector<CpuList> lists(detail::to_size(pool.threads()));
  std::atomic<int> started = 0;
  pool.run(pool.threads(), [&](int i) {
    lists[detail::to_size(i)] = allowed_cpus();
    for (++started; started < pool.threads();) std::this_thread::yield();
  });
  return lists;
}

TEST_CASE_METHOD(OneBigCore, "a pool keeps its workers and its maker on the big cores", "[cores][threads]") {
  {
    ThreadPool pool(3, Cores::Big, folder);
    CHECK(allowed_cpus() == big);
    CHECK(sched_getcpu() == big[0]);
    CHECK(cpus_of_threads(pool) == std::vector(3, big));
  }
  CHECK(allowed_cpus() == all);
}

TEST_CASE_METHOD(OneBigCore, "a pool has a thread for each core of the kind named", "[cores][threads]") {
  CHECK(core_count(Cores::Big, folder) == 1);
  CHECK(ThreadPool(Cores::Big, folder).threads() == 1);
  ThreadPool any(Cores::Any, folder);
  CHECK(cpus_of_threads(any) == std::vector(all.size(), all));
  const FakeCpus alike({{count, "1024"}}, all);
  ThreadPool unpinned(Cores::Big, alike.folder());
  CHECK(cpus_of_threads(unpinned) == std::vector(all.size(), all));
}

TEST_CASE_METHOD(OneBigCore, "a thread is confined until its last pool is destroyed", "[cores][threads]") {
  std::optional<ThreadPool> pools[2];
  for (auto& pool : pools) pool.emplace(2, Cores::Big, folder);
  const int first = GENERATE(0, 1);
  pools[first].reset();
  CHECK(allowed_cpus() == big);
  pools[1 - first].reset();
  CHECK(allowed_cpus() == all);
}

TEST_CASE_METHOD(OneBigCore, "a pool that dies on another thread frees its maker", "[cores][threads]") {
  std::optional<ThreadPool> pool(std::in_place, 2, Cores::Big, folder);
  CpuList destroyer;
  std::thread([&] {
    pool.reset();
    destroyer = allowed_cpus();
  }).join();
  CHECK(allowed_cpus() == all);
  CHECK(destroyer == big);  // as it inherited them
}

TEST_CASE_METHOD(OneBigCore, "a pool may outlive its maker", "[cores][threads]") {
  std::optional<ThreadPool> pool;
  std::thread([&] { pool.emplace(2, Cores::Big, folder); }).join();
  CHECK(cpus_of_threads(*pool) == std::vector{all, big});
  const ThreadPool own(1, Cores::Big, folder);
  pool.reset();
  CHECK(allowed_cpus() == big);
}

TEST_CASE_METHOD(OneBigCore, "a forked child gets its CPUs back, and leaves its parent's alone", "[cores]") {
  const bool makes_a_pool = GENERATE(false, true);
  std::optional<ThreadPool> pool(std::in_place, 2, Cores::Big, folder);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    std::optional<ThreadPool> own;
    if (makes_a_pool) own.emplace(1, Cores::Big, folder);
    pool.reset();
    if (allowed_cpus() != (makes_a_pool ? big : all)) _exit(1);
    own.reset();
    _exit(allowed_cpus() == all ? 0 : 2);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(allowed_cpus() == big);
}

TEST_CASE("a refusal to move a thread changes nothing", "[cores]") {
  const CpuList before = allowed_cpus();
  CHECK_FALSE(set_allowed_cpus(this_thread_id(), {}));
  CHECK(allowed_cpus() == before);
}

}  // namespace cores_tests
#endif
