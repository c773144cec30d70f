// From a program's operations to tasks: which kernel does each, what it takes over from its neighbours, and
// the copies that bring an awkward tensor into a fast kernel's layout.
#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <set>

#include "hal/backends/cuda/cost.h"
#include "hal/backends/cuda/cudnn.h"
#include "hal/backends/cuda/device.h"
#include "hal/backends/cuda/doubling.h"
#include "hal/backends/cuda/fusion.h"
#include "hal/backends/cuda/schedule.h"
#include "hal/backends/cuda/task.h"
#include "hal/backends/cuda/uses.h"
#include "hal/lower/steps.h"
#include "saccade/error.h"

namespace saccade::hal::cuda {
namespace {

bool same_place(const View& a, const View& b) {
  return a.buffer == b.buffer && a.offset == b.offset && a.dims == b.dims && a.strides == b.strides &&
         same_encoding(a, b);
}

/// Whether a larger sum never gives a smaller output.
bool is_monotonic(const Conv& conv) {
  const Activation& a = conv.activation;
  return (a.kind == Activation::identity || a.kind == Activation::clip ||
          (a.kind == Activation::leaky && a.alpha >= 0)) &&
         std::all_of(conv.multiplier.begin(), conv.multiplier.end(), [](float m) { return m >= 0; });
}

bool halves_exactly(const Pool& pool) {
  const Window& w = pool.window;
  return pool.kind == Pool::Kind::max && w.height == 2 && w.width == 2 && w.stride_y == 2 &&
         w.stride_x == 2 && w.pad_top == 0 && w.pad_left == 0 && w.dilation_y == 1 && w.dilation_x == 1 &&
         2 * pool.output.dims[2] <= pool.input.dims[2] && 2 * pool.output.dims[3] <= pool.input.dims[3];
}

std::int64_t moved_bytes(const Task& task) {
  std::int64_t bytes = 0;
  for (const auto* views : {&task.reads, &task.writes})
    for (const View& view : *views) bytes += element_count(view) * size_of(view.type);
  return bytes;
}

/// A pool of some of another's channels.
Pool part_of(Pool pool, std::int64_t first, std::int64_t count) {
  pool.input = slice(pool.input, first, count), pool.output = slice(pool.output, first, count);
  return pool;
}

std::vector<int> indices_of(const std::vector<Operation>& operations) {
  std::vector<int> indices(operations.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

class Lowering {
 public:
  Lowering(const Program& program, Planning& planning)
      : program_(program),
        planning_(planning),
        origins_(indices_of(program.operations)),
        head_(!origins_.empty() && std::holds_alternative<Detect>(program.operations.back().op)
                  ? gate_head(program_, origins_, planning)
                  : GatedHead{}),
        uses_(program_),
        done_(origins_.size()) {
    for (const Fusion& fusion : head_.fusions)
      for (const int index : fusion.operations) done_[index] = true;
  }

  std::vector<Task> run() {
    const std::map<int, Fusion> chains = plan_chains();
    for (int i = 0; i < static_cast<int>(done_.size()); ++i) {
      if (done_[i]) continue;
      const Operation& operation = operation_at(i);
      if (const auto* preprocess = std::get_if<Preprocess>(&operation.op)) {
        if (chains.count(i + 1) != 0 || !lower_from_frames(i)) emit(preprocess_task(*preprocess), {i});
      } else if (const auto* detect = std::get_if<Detect>(&operation.op)) {
        for (const Fusion& fusion : head_.fusions) emit(fusion);
        for (Task& task : detect_tasks(*detect, head_.live, planning_)) {
          task.step.name = operation.name;
          task.step.operations = {i};
          tasks_.push_back(std::move(task));
        }
      } else if (const int reader = doubling_reader(i); reader >= 0) {
        waiting_.emplace(reader, i);
      } else if (const auto chain = chains.find(i); chain != chains.end()) {
        emit(chain->second);
      } else if (!lower_conv(i) && !lower_cascade(i)) {
        emit_waiting(i);
        emit(any_task(operation), {i});
      }
    }
    return std::move(tasks_);
  }

 private:
  /// By their first operations. A convolution that can take over the operation after it is left to do so.
  std::map<int, Fusion> plan_chains() const {
    std::vector<std::vector<int>> runs(1);
    for (int i = 0; i < static_cast<int>(done_.size()); ++i) {
      if (done_[i]) continue;
      const Conv* conv = op_at<Conv>(i);
      FusedConv fused{conv != nullptr ? *conv : Conv{}};
      if (conv != nullptr && is_chainable(*conv, planning_) && fuse_reader(fused).reader < 0)
        runs.back().push_back(i);
      else if (!runs.back().empty())
        runs.emplace_back();
    }
    std::map<int, Fusion> chains;
    for (const std::vector<int>& run : runs)
      for (Fusion& fusion : find_chains(program_, uses_, run, planning_))
        chains.emplace(int{fusion.operations[0]}, std::move(fusion));
    return chains;
  }

  void emit_tailed(FusedConv fused, const std::vector<int>& operations) {
    emit_waiting(operations[0]);
    fused.backwards = goes_backwards(fused.conv);
    Task task = *conv_task(fused, planning_);
    note_direction(task, fused.backwards);
    emit(std::move(task), operations);
  }

  void emit(Fusion fusion) {
    if (fusion.tailed) return emit_tailed(*std::move(fusion.tailed), fusion.operations);
    for (const int index : std::vector(fusion.operations)) {
      const auto resize = waiting_.find(index);
      if (resize != waiting_.end() && take_over(doubling_of(resize->second), fusion.chain))
        fusion.operations.push_back(resize->second);
      else
        emit_waiting(index);
    }
    const bool backwards = goes_backwards(fusion.chain.stages[0].conv);
    Task task = *chain_task(fusion.chain, fusion.gating, backwards, planning_);
    note_direction(task, backwards);
    emit(std::move(task), fusion.operations);
  }

  Doubling doubling_of(int resize) const {
    return {op_at<Resize>(resize)->input, op_at<Resize>(resize)->output};
  }

  /// The convolution that alone reads an upsampling, and might do it as it loads; or -1.
  int doubling_reader(int index) const {
    const Resize* resize = op_at<Resize>(index);
    const int reader = resize == nullptr ? -1 : uses_.sole_reader(resize->output);
    const Conv* conv = op_at<Conv>(reader);
    return conv != nullptr && waiting_.count(reader) == 0 && can_read_halved(*conv, *resize, planning_)
               ? reader
               : -1;
  }

  /// The upsampling that waited for an operation which cannot do it after all.
  void emit_waiting(int reader) {
    const auto resize = waiting_.find(reader);
    if (resize != waiting_.end()) emit(any_task(operation_at(resize->second)), {resize->second});
  }

  /// Against the direction in which the input was written, so as to start with what is still in L2.
  bool goes_backwards(const Conv& conv) const { return written_backwards_.count(conv.input.buffer) == 0; }

  void note_direction(const Task& task, bool backwards) {
    for (const View& written : task.writes) {
      written_backwards_.erase(written.buffer);
      if (backwards) written_backwards_.insert(written.buffer);
    }
  }

  /// What is still to do of an operation.
  const Operation& operation_at(int index) const {
    const auto rest = rests_.find(index);
    return rest == rests_.end() ? program_.operations[index] : rest->second;
  }

  template <class Op>
  const Op* op_at(int index) const {
    return index < 0 ? nullptr : std::get_if<Op>(&operation_at(index).op);
  }

  Task any_task(const Operation& operation) const {
    std::optional<Task> task = image_task(operation, planning_);
    if (const auto* op = std::get_if<TopK>(&operation.op)) task = top_k_task(*op);
    if (const auto* op = std::get_if<Reduce>(&operation.op)) task = reduce_task(*op, planning_);
    if (const auto* op = std::get_if<LayerNorm>(&operation.op)) task = layer_norm_task(*op, planning_);
    if (const auto* op = std::get_if<Attention>(&operation.op)) task = attention_task(*op, planning_);
    if (const auto* op = std::get_if<DeformableAttention>(&operation.op))
      task = deformable_task(*op, planning_);
    return task ? *std::move(task) : plain_task(operation, planning_);
  }

  /// The task's `kernel` is the variant's name, which follows the operation's.
  void emit(Task task, const std::vector<int>& operations) {
    Step step = lower::describe_step(program_, operations);
    if (!task.step.kernel.empty()) step.kernel += "_" + task.step.kernel;
    if (step.multiplies > 0) step.instruction = task.step.instruction;
    if (operations.size() > 1) step.activation_bytes = moved_bytes(task);
    for (int& index : step.operations) index = origins_[index];
    task.step = std::move(step);
    for (const int index : operations) done_[index] = true;
    tasks_.push_back(std::move(task));
  }

  /// A step that the program does not have, on behalf of operation `index`.
  Task helper(Task task, int index, const char* kernel) const {
    task.step = {program_.operations[index].name + "/" + kernel, {}, kernel};
    task.step.activation_bytes = moved_bytes(task);
    return task;
  }

  bool lower_cascade(int first) {
    std::vector<const Pool*> pools{op_at<Pool>(first)};
    std::vector<int> operations{first};
    if (pools[0] == nullptr) return false;
    std::optional<Task> task = cascade_task(pools, planning_);
    if (!task) return false;
    for (const Pool* next = nullptr; operations.back() + 1 < static_cast<int>(done_.size());) {
      next = op_at<Pool>(operations.back() + 1);
      if (next == nullptr || !same_place(next->input, pools.back()->output)) break;
      pools.push_back(next);
      std::optional<Task> longer = cascade_task(pools, planning_);
      if (!longer) break;
      task = std::move(longer);
      operations.push_back(operations.back() + 1);
    }
    emit(*std::move(task), operations);
    return true;
  }

  /// The helpers that a convolution's own task needs.
  struct Staging {
    std::vector<Task> before, after;
  };

  View staged(const View& view, Type type, int index, Staging& staging) {
    if (view.type == type && planning_.is_dense_image(view)) return view;
    View copy = planning_.add_image(type, view, view.dims[1]);
    staging.before.push_back(helper(any_task({"", Copy{view, copy}}), index, "convert"));
    return copy;
  }

  View signs_of(const View& input, int index, Staging& staging) {
    for (const auto& known : signs_)
      if (same_place(known.first, input)) return known.second;
    const View dense = staged(input, input.type, index, staging);
    View signs = add_signs(input);
    staging.before.push_back(helper(signs_task(dense, signs), index, "signs"));
    return signs;
  }

  View add_signs(const View& image) {
    View like;
    like.dims = image.dims;
    return planning_.add_image(Type::i8, like, ceil_div(image.dims[1], std::int64_t{8}));
  }

  void stage_input(Conv& conv, int index, Staging& staging) {
    View& input = conv.input;
    Type type = input.type;
    if (conv.arithmetic == Conv::Arithmetic::floating && type == Type::i8) type = Type::f32;
    const bool narrow =
        type == input.type && input.strides[3] == 4 && conv.groups == 1 && conv.window.dilation_x == 1 &&
        planning_.is_dense_image(input, 4 * size_of(type)) &&
        (input.offset | input.strides[2]) * size_of(type) % kUnit == 0;  // its rows are whole units
    if (conv.arithmetic == Conv::Arithmetic::binary)
      input = signs_of(input, index, staging);
    else if (!narrow)
      input = staged(input, type, index, staging);
  }

  /// An epilogue adds a residual only of its output's type, so another goes to a step of its own.
  void stage_output(Conv& conv, int index, Staging& staging) {
    const View output = conv.output;
    if (conv.residual && conv.residual->type != output.type) {
      conv.output = planning_.add_image(Type::f32, output, output.dims[1]);
      Binary sum{conv.output, *conv.residual, output, Binary::Kind::add, {}};
      if (conv.activate_last) std::swap(sum.activation, conv.activation);
      conv.residual.reset();
      staging.after.push_back(helper(any_task({"", sum}), index, "residual"));
      return;
    }
    if (conv.residual) conv.residual = staged(*conv.residual, output.type, index, staging);
    if (planning_.is_dense_image(output)) return;
    conv.output = planning_.add_image(output.type, output, output.dims[1]);
    staging.after.push_back(helper(any_task({"", Copy{conv.output, output}}), index, "convert"));
  }

  /// The operation after a convolution that its kernel takes over, whole or in part.
  struct Takeover {
    int reader = -1;
    std::optional<Pool> rest;
  };

  /// Whether a convolution can write, in place of `own`, the `output` of an operation that reads `input`.
  bool can_stand_in(const View& own, const View& input, const View& output) const {
    return same_place(input, own) && same_encoding(own, output) && planning_.is_dense_image(output);
  }

  /// Where a pool reads a concatenation, as in yolov4-tiny, the convolution may be at either end of it.
  Takeover fuse_pool(FusedConv& fused, int reader) const {
    Conv& conv = fused.conv;
    const Pool& pool = *op_at<Pool>(reader);
    const std::int64_t own = conv.output.dims[1], others = pool.input.dims[1] - own;
    if (others < 0 || !halves_exactly(pool) || !is_monotonic(conv) || conv.residual ||
        conv.window.stride_y != 1 || conv.window.stride_x != 1 || conv.arithmetic == Conv::Arithmetic::binary)
      return {};
    const bool leads = conv.output.offset == pool.input.offset;
    const Pool part = part_of(pool, leads ? 0 : others, own), rest = part_of(pool, leads ? own : 0, others);
    if (!can_stand_in(conv.output, part.input, part.output) ||
        (others > 0 && !image_task({"", rest}, planning_)))
      return {};
    fused.pooled = true, conv.output = part.output;
    return {reader, others > 0 ? std::optional(rest) : std::nullopt};
  }

  /// Lets a convolution do the pooling or upsampling that follows it.
  Takeover fuse_reader(FusedConv& fused) const {
    View& output = fused.conv.output;
    const int reader = uses_.sole_reader(output);
    if (op_at<Pool>(reader) != nullptr) return fuse_pool(fused, reader);
    const Resize* resize = op_at<Resize>(reader);
    if (resize == nullptr || !can_stand_in(output, resize->input, resize->output) || !doubles(*resize))
      return {};
    if (const Conv* next = op_at<Conv>(doubling_reader(reader)))  // It moves fewer bytes there.
      if (doubling_task({*next, static_cast<int>(next->input.dims[1])}, doubling_of(reader), planning_))
        return {};
    fused.upsampled = true, output = resize->output;
    return {reader, std::nullopt};
  }

  /// Lets the convolution of operation `index` do a pool that is one of several readers, where that is
  /// quicker than its task `alone` and the pool's.
  Takeover fuse_shared_pool(const FusedConv& fused, int index, Task& alone) const {
    if (!uses_.has_one_writer(fused.conv.output)) return {};
    for (const int reader : uses_.readers_of(fused.conv.output)) {
      if (op_at<Pool>(reader) == nullptr) continue;
      FusedConv both = fused;
      both.unpooled = fused.conv.output;
      const Takeover takeover = fuse_pool(both, reader);
      std::optional<Task> task = takeover.reader < 0 ? std::nullopt : conv_task(both, planning_);
      const double pool =
          halving_cycles(fused.conv.output, planning_.options.batch, planning_.gpu(), reader == index + 1);
      if (!task || (planning_.options.shuffle == 0 && task->cycles > alone.cycles + pool)) continue;
      alone = *std::move(task);
      return takeover;
    }
    return {};
  }

  /// Lets a 1-bit convolution pack its output for the 1-bit convolutions that read it.
  void fuse_signs(FusedConv& fused) {
    const View& output = fused.conv.output;
    const std::vector<int>& readers = uses_.readers_of_buffer(output.buffer);
    const auto takes_signs = [&](int reader) {
      const Conv* conv = op_at<Conv>(reader);
      return conv != nullptr && conv->arithmetic == Conv::Arithmetic::binary &&
             same_place(conv->input, output) && !(conv->residual && conv->residual->buffer == output.buffer);
    };
    if (output.type == Type::f32 || std::none_of(readers.begin(), readers.end(), takes_signs)) return;
    fused.signs = add_signs(output);
    fused.signs_only =
        uses_.is_private(output.buffer) && std::all_of(readers.begin(), readers.end(), takes_signs);
  }

  /// cuDNN takes the layers whose pixels can be stored without gaps, and our own kernels finish its sums.
  std::optional<Task> lower_to_cudnn(const Conv& conv, int index, Staging& staging) {
    const Type type = conv.input.type;
    const std::int64_t inputs = conv.input.dims[1], outputs = conv.output.dims[1];
    if (conv.arithmetic != Conv::Arithmetic::floating || conv.groups != 1 || type != conv.output.type ||
        (inputs | outputs) * size_of(type) % kChannelAlignment != 0)
      return std::nullopt;
    Conv bare = conv;
    if (conv.input.strides[3] != inputs) bare.input = planning_.add_image(type, conv.input, inputs);
    bare.output = planning_.add_image(type, conv.output, outputs);
    std::optional<Task> task = cudnn_task(bare, planning_);
    if (!task) return task;
    if (bare.input.buffer != conv.input.buffer)
      staging.before.push_back(helper(any_task({"", Copy{conv.input, bare.input}}), index, "convert"));

    const View bias{
        static_cast<int>(planning_.buffers.size()), Type::f32, 0, conv.output.dims, {0, 1, 0, 0}, {}, {}};
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(conv.bias.data());
    planning_.buffers.push_back(
        {4 * outputs, std::make_shared<std::vector<std::uint8_t>>(bytes, bytes + 4 * outputs)});
    Binary first{bare.output, bias, conv.output, Binary::Kind::add, conv.activation};
    if (conv.residual) {
      first.output = planning_.add_image(Type::f32, conv.output, outputs);
      Binary second{first.output, *conv.residual, conv.output, Binary::Kind::add, {}};
      if (conv.activate_last) std::swap(first.activation, second.activation);
      staging.after.insert(staging.after.begin(), helper(any_task({"", second}), index, "residual"));
    }
    staging.after.insert(staging.after.begin(), helper(any_task({"", first}), index, "bias"));
    return task;
  }

  /// Pre-processing and the layer after it, in one kernel.
  bool lower_from_frames(int index) {
    const Preprocess& preprocess = *op_at<Preprocess>(index);
    const Conv* conv = uses_.sole_reader(preprocess.output) == index + 1 ? op_at<Conv>(index + 1) : nullptr;
    if (conv == nullptr || done_[index + 1] || !same_place(conv->input, preprocess.output)) return false;
    FusedConv fused{*conv, static_cast<int>(conv->input.dims[1])};
    fused.frames = preprocess;
    const auto [reader, rest] = fuse_reader(fused);
    std::optional<Task> task = rest ? std::nullopt : conv_task(fused, planning_);
    if (!task) return false;
    std::vector<int> operations{index + 1, index};
    if (reader >= 0) operations.push_back(reader);
    emit(*std::move(task), operations);
    return true;
  }

  bool lower_conv(int index) {
    const Conv* original = op_at<Conv>(index);
    if (original == nullptr || original->input.dims[0] != 1 || element_count(original->output) == 0)
      return false;
    FusedConv fused{*original, static_cast<int>(original->input.dims[1])};
    Staging staging;
    stage_input(fused.conv, index, staging);
    stage_output(fused.conv, index, staging);
    fused.backwards = goes_backwards(fused.conv);

    const bool binary = original->arithmetic == Conv::Arithmetic::binary;
    std::vector<int> operations{index};
    std::optional<Task> task;
    std::optional<Pool> rest;
    if (planning_.choice.kind == kCudnnBackend) task = lower_to_cudnn(fused.conv, index, staging);
    if (!task && !binary) task = depthwise_task(fused.conv, planning_);
    if (const auto resize = waiting_.find(index); !task && resize != waiting_.end()) {
      task = doubling_task(fused, doubling_of(resize->second), planning_);
      if (task) operations.push_back(waiting_.extract(resize).mapped());
    }
    if (!task && staging.after.empty()) {
      FusedConv further = fused;
      const auto [reader, pool] = fuse_reader(further);
      if (reader < 0 && binary) fuse_signs(further);
      if (reader >= 0 || further.signs) task = conv_task(further, planning_);
      if (task && reader >= 0) operations.push_back(reader);
      if (task) rest = pool;
      if (task && further.signs) signs_.emplace_back(further.conv.output, *further.signs);
      if (task && further.signs_only) unwritten_.push_back(further.conv.output.buffer);
    }
    if (!task) {
      task = conv_task(fused, planning_);
      const auto [reader, pool] =
          task && staging.after.empty() ? fuse_shared_pool(fused, index, *task) : Takeover{};
      if (reader >= 0) operations.push_back(reader), rest = pool;
    }
    if (!task && std::count(unwritten_.begin(), unwritten_.end(), original->input.buffer) != 0)
      throw Error(program_.operations[index].name + ": this 1-bit convolution is too large for the GPU");
    if (!task) return false;
    note_direction(*task, fused.backwards);

    emit_waiting(index);
    for (Task& before : staging.before) tasks_.push_back(std::move(before));
    if (rest) rests_[operations.back()] = {program_.operations[operations.back()].name, *rest};
    emit(*std::move(task), operations);
    if (rest) done_[operations.back()] = false;
    for (Task& after : staging.after) tasks_.push_back(std::move(after));
    return true;
  }

  Program program_;  ///< The caller's, with the layers that a gated head has split.
  Planning& planning_;
  std::vector<int> origins_;  ///< For each operation, the caller's that it is or was split from.
  GatedHead head_;
  Uses uses_;
  std::vector<bool> done_;
  std::map<int, Operation> rests_;            ///< Of the operations that a convolution has done a part of.
  std::vector<std::pair<View, View>> signs_;  ///< Images, and their bits.
  std::vector<int> unwritten_;                ///< Buffers of which only the bits exist.
  std::map<int, int> waiting_;                ///< Upsamplings, by the readers that may do them.
  std::set<int> written_backwards_;
  std::vector<Task> tasks_;
};

}  // namespace

bool Planning::is_dense_image(const View& view, int alignment) const {
  if (!is_fast_image(view, alignment) || element_count(view) == 0) return false;
  const std::int64_t pixels = view.dims[2] * view.dims[3], stride = view.strides[3] * size_of(view.type);
  const std::int64_t limit = std::numeric_limits<int>::max() / 2;
  const std::int64_t end = view.offset * size_of(view.type) + (pixels - 1) * stride +
                           ceil_div(view.dims[1] * size_of(view.type), std::int64_t{alignment}) * alignment;
  const std::int64_t sample = lower::sample_stride(buffers[view.buffer]);
  return (sample == pixels * stride || (options.batch == 1 && end <= sample)) &&
         view.dims[3] * stride < limit &&
         pixels * ceil_div(view.dims[1], std::int64_t{4}) < limit / options.batch &&
         sample / kUnit < limit / options.batch * 2;
}

View Planning::add_image(Type type, const View& like, std::int64_t channels) {
  Program scratch;
  View view = hal::add_image(scratch, type, channels, like.dims[2], like.dims[3]);
  view.buffer = static_cast<int>(buffers.size());
  if (type == like.type) view.scale = like.scale, view.zero_point = like.zero_point;
  buffers.push_back(scratch.buffers[0]);
  return view;
}

std::vector<Task> plan_tasks(const Program& program, Planning& planning) {
  return Lowering(program, planning).run();
}

}  // namespace saccade::hal::cuda
