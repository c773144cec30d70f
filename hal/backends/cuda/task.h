// A task is one step of an executable. It is planned first, with no addresses, so that the memory it needs is
// known before any is allocated; and then bound.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "hal/backends/cuda/kernels/conv.h"
#include "hal/backends/cuda/launch.h"
#include "hal/backends/cuda/memory.h"
#include "hal/backends/cuda/tiling.h"
#include "hal/device/backend.h"
#include "hal/portable/pixels.h"

namespace saccade::hal::cuda {

/// What differs between the runs of an executable.
struct Run {
  int samples = 1;
  const Source* sources = nullptr;  ///< One for each sample, where the program takes frames.
  /// What to bring into L2. The rest of a batch has mostly pushed the weights out since they were last used.
  Span ahead{};
  Pixels results{};        ///< Where it detects: each starts with a ResultHeader and its boxes.
  bool gives_way = false;  ///< Urgent kernels run beside this one, and can start only as its blocks end.
};

/// A task's launches, which run one after another.
using Launcher = std::function<std::vector<Launch>(const Run&)>;

/// What a block takes of a multiprocessor.
struct BlockSize {
  int threads = 0, shared = 0;
};

struct Task {
  Step step;
  std::vector<View> reads, writes;
  std::int64_t constant_bytes = 0;   ///< Its weights; small tables need not be counted.
  std::optional<Multiply> multiply;  ///< The instruction whose ceiling is this task's.
  BlockSize block;                   ///< Where it depends on the layer.
  double cycles = 0;                 ///< What the cost model expects of a convolution.
  double idle_share = 0;             ///< Of the GPU, while a fused kernel runs.
  /// Uploads the constants. It is called for each lane of one memory.
  std::function<Launcher(DeviceMemory&)> bind;
};

/// What planning a task depends on.
struct Planning {
  const BackendChoice& choice;
  const CompileOptions& options;
  std::vector<Buffer> buffers;  ///< The program's, and then the backend's own.
  int lanes = 1;

  const Gpu& gpu() const { return *choice.gpu; }

  /// Whether the fast kernels can take a view: `is_fast_image`, and the whole batch is one run of pixels that
  /// an `int` can count, even with a thread for every four channels, and so can its units.
  bool is_dense_image(const View& view, int alignment = kChannelAlignment) const;

  /// A dense image in a new buffer, with the size and, where the type is the same, the encoding of `like`.
  View add_image(Type type, const View& like, std::int64_t channels);
};

/// An upsampling by 2, to the nearest, which its one reader can do as it loads. `whole` is then never
/// written.
struct Doubling {
  View halved, whole;
};

/// A convolution, with the neighbours that its kernel takes over.
struct FusedConv {
  /// Its output is that of any pool or upsampling. With `binary` arithmetic, its input holds one bit a
  /// channel.
  Conv conv;
  int input_channels = 0;
  bool pooled = false;           ///< By 2x2 max-pooling.
  std::optional<View> unpooled;  ///< The layer's own output, where more than the pool reads that.
  bool upsampled = false;        ///< By 2, to the nearest.
  std::optional<View> signs;
  bool signs_only = false;
  /// It goes against the direction in which its input was written, so as to start with what is still in L2.
  bool backwards = false;
  std::optional<Doubling> doubling;  ///< Of some of its input's channels.
  std::optional<Preprocess> frames;  ///< What makes its input.
  std::optional<Conv> tail;          ///< A 1x1 layer that reads its output.
  bool only_tail_stored = false;

  bool stores_output() const { return !signs_only && !only_tail_stored; }
};

/// The one place where a chip's features become an instruction.
std::optional<Multiply> choose_multiply(const Conv& conv, const BackendChoice& choice);

// Each of these gives nothing where its kernel cannot do the work.
std::optional<Task> conv_task(const FusedConv& fused, const Planning& planning);
std::optional<Task> stem_task(const FusedConv& fused, const ConvShape& shape, const Gpu& gpu);
std::optional<Task> winograd_task(const FusedConv& fused, const ConvShape& shape, const Gpu& gpu);
std::optional<Task> depthwise_task(const Conv& conv, const Planning& planning);
std::optional<Task> image_task(const Operation& operation, const Planning& planning);
std::optional<Task> top_k_task(const TopK& op);
std::optional<Task> reduce_task(const Reduce& op, const Planning& planning);
std::optional<Task> layer_norm_task(const LayerNorm& norm, const Planning& planning);
std::optional<Task> attention_task(const Attention& op, const Planning& planning);
std::optional<Task> deformable_task(const DeformableAttention& op, const Planning& planning);
/// `pools` each read the one before.
std::optional<Task> cascade_task(const std::vector<const Pool*>& pools, const Planning& planning);

Task signs_task(const View& input, const View& signs);
Task plain_task(const Operation& operation, const Planning& planning);
Task preprocess_task(const Preprocess& preprocess);
/// One for each level, one for suppression, and one for any extras. For each level that is gated, `live` has
/// a byte for each cell.
std::vector<Task> detect_tasks(const Detect& detect, const std::vector<std::optional<View>>& live,
                               Planning& planning);

/// Chooses and fuses kernels for a whole program.
std::vector<Task> plan_tasks(const Program& program, Planning& planning);

}  // namespace saccade::hal::cuda
