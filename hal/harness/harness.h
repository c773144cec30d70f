// The kernel harness: runs seeded random programs on a backend, and compares them with `reference`.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "hal/device/device.h"

namespace saccade::hal::harness {

struct HarnessOptions {
  int configurations = 100;  ///< For each family.
  int first_seed = 1;        ///< A family and a seed name a configuration.
  std::string families;      ///< When not empty, only the families whose names contain it.
};

struct FamilyReport {
  std::string family;
  int configurations = 0;         ///< Those that ran: not any whose precision or operation the backend lacks.
  std::set<std::string> kernels;  ///< Every kernel that ran.
  std::vector<std::string>
      failures;  ///< Each gives the seed, the shapes, the kernels and the first wrong value.
};

class Harness {
 public:
  explicit Harness(HarnessOptions options = {});
  ~Harness();

  /// What `reference` gives is computed on first use, on every core, and kept for later calls.
  std::vector<FamilyReport> check(const BackendChoice& choice);

 private:
  struct Cache;
  HarnessOptions options_;
  std::unique_ptr<Cache> cache_;
};

}  // namespace saccade::hal::harness
