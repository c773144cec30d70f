// The seam between the runtime and the kernels. No CUDA type crosses it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "hal/device/device.h"
#include "hal/device/region.h"
#include "hal/program/program.h"
#include "saccade/frame.h"

namespace saccade::hal {

struct CompileOptions {
  int batch = 1;  ///< The most samples in one run.
  /// Time the candidate kernels and store the best in the tuning cache, rather than trust the cost model.
  bool tune = false;
  /// For tests. Poisons the arena and puts guard bytes round every buffer; a run that changes one throws.
  bool guards = false;
  /// For tests. When not 0, it seeds a random choice among the kernels and tiles that can do each operation.
  unsigned shuffle = 0;
};

/// One kernel launch. It may do the work of several operations.
struct Step {
  std::string name;  ///< The operations' names, joined by "+".
  std::vector<int> operations;
  std::string kernel;       ///< Such as "conv_i8_256x64".
  std::string instruction;  ///< Such as "mma.m16n8k32.s8", "dp4a" or "avx2"; empty where nothing multiplies.
  std::int64_t multiplies = 0;
  std::int64_t activation_bytes = 0;  ///< Read and written, for each sample, like `multiplies`.
  std::int64_t weight_bytes = 0;
};

struct StepTiming {
  double ms = 0;
  double roofline_ms = 0;  ///< What the measured ceilings of this device allow; 0 where they are not known.
};

struct MemoryUse {
  std::int64_t arena = 0;
  std::int64_t constants = 0;
};

struct SampleResult {
  std::vector<Box> boxes;       ///< By falling score.
  std::int64_t candidates = 0;  ///< All that passed the threshold, even beyond `max_candidates`.
  bool overflowed = false;      ///< The head held an infinity or a NaN, as when FP16 overflows.
  bool truncated = false;       ///< The last boxes are left out, since there was no room for their masks.
  /// One for each box, or as many for each, where the head has them.
  std::vector<Landmark> keypoints;
  int keypoints_each = 0;
  std::vector<TurnedBox> turned;
  std::vector<MaskWindow> mask_windows;
  std::vector<std::uint16_t> mask_logits;      ///< FP16.
  float mask_stride_x = 1, mask_stride_y = 1;  ///< The network's pixels in a mask's cell.
};

/// A sample's boxes, wherever they lie.
struct BoxSpan {
  const Box* first = nullptr;
  std::size_t size = 0;

  const Box* begin() const { return first; }
  const Box* end() const { return first + size; }
};

/// `boxes` stands for `result.boxes`, which may be left empty. Both last only as long as the call.
using ResultReader = std::function<void(std::size_t sample, SampleResult& result, BoxSpan boxes)>;

/// A program with its kernels chosen and its memory allocated. Use it from one thread at a time.
class Executable {
 public:
  static constexpr int kMaxInFlight = 2;

  virtual ~Executable() = default;

  /// Starts a program that begins with `Preprocess`, and holds the frames until they have been read. Throws
  /// InputError, with nothing submitted, for a frame or region that cannot be read.
  virtual void submit(const std::vector<Slot>& slots) = 0;
  /// May sleep until a little before the oldest batch ends. Sleep empties the caches, so a caller makes ready
  /// for the results after this.
  virtual void doze() {}
  /// Waits for the oldest submitted batch. Results are empty where the program has no `Detect`.
  virtual std::vector<SampleResult> collect() = 0;
  /// The same, for a backend that can lend each sample's boxes as soon as they are there, with no copy.
  virtual void collect_in_place(const ResultReader& reader);

  /// Runs a program that has no `Preprocess`, and waits for it.
  virtual std::vector<SampleResult> run(int samples) = 0;
  /// Copy one sample of an external buffer, whole. Nothing may be in flight.
  virtual void write(int buffer, int sample, const void* bytes) = 0;
  virtual void read(int buffer, int sample, void* bytes) = 0;

  /// The launches of a full batch.
  virtual std::vector<Step> steps() const = 0;
  /// Times each of `steps()` alone, on a full batch.
  virtual std::vector<StepTiming> profile(const std::vector<Frame>& frames) = 0;
  virtual MemoryUse memory() const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual const BackendChoice& choice() const = 0;

  /// Whether it has a kernel for an operation of a valid program.
  virtual bool supports(const Operation& operation) const = 0;

  /// Throws InputError, naming the operation, for one that is not valid or not supported. The result needs
  /// neither `program` nor this backend afterwards.
  std::unique_ptr<Executable> compile(const Program& program, const CompileOptions& options);

  /// A copy of a host frame in this backend's own memory.
  virtual Frame upload(const Frame& frame) = 0;

 private:
  /// `compile`, once it has made its checks.
  virtual std::unique_ptr<Executable> build(const Program& program, const CompileOptions& options) = 0;
};

std::unique_ptr<Backend> make_backend(const BackendChoice& choice);

/// Probes the machine, chooses, and logs the choice.
std::unique_ptr<Backend> open_backend(const BackendRequest& request);

/// An upright RGB copy, in host memory, of a frame or a region in any memory: for snapshots, previews and
/// drawing.
Frame snapshot(const Slot& slot, int width, int height);

}  // namespace saccade::hal
