#include "hal/backends/cpu/dispatch.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <cstdlib>

#include "base/join.h"
#include "saccade/error.h"

namespace saccade::hal::cpu {
namespace {

struct InstructionSet {
  const char* name;
  Kernels (*kernels)();
  Multiplier (*codes)() = nullptr;  ///< When not null, it replaces the table's own, like `signs`.
  Multiplier (*signs)() = nullptr;
};

#if defined(__x86_64__)
std::vector<InstructionSet> detect() {
  // These ask whether the operating system saves the registers, too.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  std::vector<InstructionSet> sets{{"sse2", sse2_kernels}};
  if (!avx2) return sets;
  sets.push_back({"avx2", avx2_kernels});
#ifdef SACCADE_AVX_VNNI
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax >> 4 & 1) != 0)
    sets.push_back({"avx-vnni", avx2_kernels, avx_vnni_codes});
#endif
  if (!avx512) return sets;
  sets.push_back({"avx512", avx512_kernels});
  if (!__builtin_cpu_supports("avx512vnni")) return sets;
  sets.push_back({"avx512-vnni", avx512_kernels, avx512_vnni_codes,
                  __builtin_cpu_supports("avx512vpopcntdq") ? avx512_popcount_signs : nullptr});
  return sets;
}
#elif defined(__aarch64__)
std::vector<InstructionSet> detect() {
  constexpr unsigned long kDotProduct = 1UL << 20;  // HWCAP_ASIMDDP, which JetPack 4's headers lack.
  std::vector<InstructionSet> sets{{"neon", neon_kernels}};
  if ((getauxval(AT_HWCAP) & kDotProduct) != 0) sets.push_back({"neon-dot", neon_kernels, neon_dot_codes});
  return sets;
}
#else
std::vector<InstructionSet> detect() { return {}; }
#endif

const std::vector<InstructionSet>& available() {
  static const std::vector<InstructionSet> sets = detect();
  return sets;
}

Kernels kernels_of(const InstructionSet& set) {
  Kernels kernels = set.kernels();
  if (set.codes != nullptr) {
    kernels.codes = set.codes();
    kernels.winograd_codes = {};  // A dot product of bytes does several times the work of a 16-bit multiply.
  }
  if (set.signs != nullptr) kernels.signs = set.signs();
  return kernels;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const InstructionSet& set : available()) names.emplace_back(set.name);
  return names;
}

std::optional<Kernels> choose_kernels() {
  if (available().empty()) return std::nullopt;
  const char* variable = std::getenv("SACCADE_CPU");
  const std::string wanted = variable != nullptr ? variable : "";
  if (wanted.empty()) return kernels_of(available().back());
  std::vector<std::string> names;
  for (const InstructionSet& set : available()) {
    if (wanted == set.name) return kernels_of(set);
    names.emplace_back(set.name);
  }
  throw InputError("SACCADE_CPU is '" + wanted + "', but this processor has " + join(names));
}

}  // namespace saccade::hal::cpu
