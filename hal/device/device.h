// What this machine is, and which backend suits it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace saccade::hal {

struct Gpu {
  int index = 0;
  std::string name;
  int sm = 0;  ///< Compute capability, as 72 or 110.
  int multiprocessors = 0;
  int shared_per_block = 0;  ///< Bytes, after opting in.
  int shared_per_multiprocessor = 0;
  int registers_per_block = 0;
  int threads_per_multiprocessor = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t memory_bytes = 0;
  bool integrated = false;
  /// The architecture that this binary's kernels for it were written for: `sm`, or less where the driver
  /// compiles older PTX. 0 when the binary has no code for it.
  int code_sm = 0;
};

/// Why no GPU can be used.
enum class GpuProblem { none, no_device, no_permission, no_driver, old_driver, no_code, built_without_cuda };

struct GpuProbe {
  std::optional<Gpu> gpu;  ///< Set with `none` and `no_code`.
  GpuProblem problem = GpuProblem::none;
  std::string detail;  ///< The cause and its cure, in words.
};

/// Looks at one GPU. Never throws.
GpuProbe probe_gpu(int index);

enum class Precision { fp32, fp16, int8 };

/// The name on the command line.
std::string to_string(Precision precision);

/// Every backend of every device, by its name on the command line, in order of preference.
std::vector<std::string> backend_names();

struct Processor {
  std::string name;
  std::string driver;
  bool is_cpu = false;
  int compute_units = 1;
};

/// A backend that `auto` never chooses, and what it could run on here.
struct Alternative {
  std::string backend;
  std::string title;                  ///< For people, as "OpenCL".
  std::vector<Processor> processors;  ///< In the order that the `gpu` option counts them, with CPUs last.
};

/// Probes each. Never throws.
std::vector<Alternative> list_alternatives();

struct BackendRequest {
  std::optional<std::string> kind;     ///< One of `backend_names()`. Empty means `auto`.
  std::optional<Precision> precision;  ///< Empty means the fastest floating point.
  int as_sm = 0;                       ///< When not 0, use that architecture's choices, kernels and limits.
  int gpu = 0;
  int threads = 0;           ///< 0 means one for each core.
  bool require_gpu = false;  ///< A GPU that is present but unusable is an error, not a warning.
};

struct BackendChoice {
  std::string kind = "cpu";  ///< One of `backend_names()`.
  bool int8 = true;          ///< False where quantised models must run in floating point.
  bool fp16 = false;         ///< Whether floating-point tensors are FP16.
  std::optional<Gpu> gpu;    ///< With `sm` and the limits lowered to what `as_sm` and `code_sm` allow.
  int threads = 1;
  std::string reason;   ///< What was chosen and why, for the log.
  std::string warning;  ///< Not empty when a GPU was passed over.
  /// For a device that is neither `gpu` nor the host: its name, and its number among its own kind.
  std::string device_name;
  int device_index = 0;
  bool compiles_slowly = false;  ///< Each new program may take many seconds, since it is built from source.
};

/// Probes only the devices that the request could come to. Throws InputError for a request that makes no
/// sense, and Error when a named backend cannot run.
BackendChoice choose_backend(const BackendRequest& request);

/// The same for a machine whose NVIDIA GPU and cores are known.
BackendChoice choose_backend(const BackendRequest& request, const GpuProbe& probe, int cores);

/// The choice that runs on the same device in FP32 throughout.
BackendChoice in_fp32(const BackendChoice& choice);

}  // namespace saccade::hal
