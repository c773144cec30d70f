#include "hal/backends/cuda/cudnn.h"

#include <cudnn.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "hal/portable/tensor.h"
#include "saccade/error.h"

namespace saccade::hal::cuda {
namespace {

/// Every call here is the same in versions 8 and 9, so either will do, whichever headers were compiled.
void* library() {
  static void* const handle = [] {
    std::string causes;
    for (const char* name : {"libcudnn.so.9", "libcudnn.so.8"}) {
      if (void* loaded = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return loaded;
      causes += fmt::format("; {}", dlerror());
    }
    throw Error("the cudnn backend cannot run: cuDNN 8 or 9 must be installed" + causes);
  }();
  return handle;
}

template <class Function>
Function* find(const char* name) {
  void* address = dlsym(library(), name);
  if (address == nullptr) throw Error(fmt::format("this cuDNN has no {}", name));
  return reinterpret_cast<Function*>(address);
}
#define CUDNN(name) find<decltype(cudnn##name)>("cudnn" #name)

void expect(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS)
    throw Error(fmt::format("cuDNN failed: {}", CUDNN(GetErrorString)(status)));
}

/// Runs `use(handle)` with the current GPU's handle, which lasts as long as the process.
template <class Use>
auto with_handle(Use use) {
  static std::mutex mutex;
  static std::map<int, cudnnHandle_t> handles;
  const std::lock_guard<std::mutex> lock(mutex);
  int gpu = 0;
  check(cudaGetDevice(&gpu), "asking for the current GPU");
  cudnnHandle_t& handle = handles[gpu];
  if (handle == nullptr) expect(CUDNN(Create)(&handle));
  return use(handle);
}

template <class T>
std::shared_ptr<T> create(cudnnStatus_t (*make)(T**), cudnnStatus_t (*destroy)(T*)) {
  T* descriptor = nullptr;
  expect(make(&descriptor));
  return {descriptor, destroy};
}

/// One convolution at one batch size.
struct Call {
  Call(const Conv& conv, int samples) {
    const bool half = conv.input.type == Type::f16;
    const cudnnDataType_t type = half ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
    const auto dim = [](const View& view, int axis) { return static_cast<int>(view.dims[axis]); };
    const auto describe = [&](cudnnTensorDescriptor_t tensor, const View& view) {
      expect(CUDNN(SetTensor4dDescriptor)(tensor, CUDNN_TENSOR_NHWC, type, samples, dim(view, 1),
                                          dim(view, 2), dim(view, 3)));
    };
    describe(input.get(), conv.input);
    describe(output.get(), conv.output);
    const Window& w = conv.window;
    expect(CUDNN(SetFilter4dDescriptor)(filter.get(), type, CUDNN_TENSOR_NHWC, dim(conv.output, 1),
                                        dim(conv.input, 1), w.height, w.width));
    expect(CUDNN(SetConvolution2dDescriptor)(window.get(), w.pad_top, w.pad_left, w.stride_y, w.stride_x,
                                             w.dilation_y, w.dilation_x, CUDNN_CROSS_CORRELATION,
                                             CUDNN_DATA_FLOAT));
    expect(CUDNN(SetConvolutionMathType)(window.get(),
                                         half ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH));  // no TF32
  }

  /// Takes the first of the implicit-GEMM algorithms whose workspace is at most `room`.
  bool choose(std::size_t room) {
    for (const auto candidate :
         {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM}) {
      algorithm = candidate;
      const cudnnStatus_t status = with_handle([&](cudnnHandle_t handle) {
        return CUDNN(GetConvolutionForwardWorkspaceSize)(handle, input.get(), filter.get(), window.get(),
                                                         output.get(), algorithm, &workspace);
      });
      if (status == CUDNN_STATUS_SUCCESS && workspace <= room) return true;
    }
    return false;
  }

  std::shared_ptr<cudnnTensorStruct> input =
      create(CUDNN(CreateTensorDescriptor), CUDNN(DestroyTensorDescriptor));
  std::shared_ptr<cudnnTensorStruct> output =
      create(CUDNN(CreateTensorDescriptor), CUDNN(DestroyTensorDescriptor));
  std::shared_ptr<cudnnFilterStruct> filter =
      create(CUDNN(CreateFilterDescriptor), CUDNN(DestroyFilterDescriptor));
  std::shared_ptr<cudnnConvolutionStruct> window =
      create(CUDNN(CreateConvolutionDescriptor), CUDNN(DestroyConvolutionDescriptor));
  cudnnConvolutionFwdAlgo_t algorithm{};
  std::size_t workspace = 0;
};

/// cuDNN pads both ends of an axis alike.
bool pads_evenly(const Conv& conv) {
  const auto even = [&](int axis, int pad, int size, int stride, int dilation) {
    const std::int64_t room =
        conv.input.dims[axis] + 2 * std::int64_t{pad} - std::int64_t{size - 1} * dilation - 1;
    return room >= 0 && conv.output.dims[axis] == room / stride + 1;
  };
  const Window& w = conv.window;
  return even(2, w.pad_top, w.height, w.stride_y, w.dilation_y) &&
         even(3, w.pad_left, w.width, w.stride_x, w.dilation_x);
}

const void* upload_weights(const Conv& conv, DeviceMemory& memory) {
  if (conv.input.type == Type::f32) return memory.place(*conv.weights);
  std::vector<std::uint16_t> halves(conv.weights->size());
  std::transform(conv.weights->begin(), conv.weights->end(), halves.begin(), float_to_half);
  return memory.place(halves);
}

}  // namespace

void require_cudnn() { library(); }

std::optional<Task> cudnn_task(const Conv& conv, Planning& planning) {
  constexpr std::int64_t kMostWorkspace = 64 << 20, kSpare = 1 << 20;  // a smaller batch may want more
  const int batch = planning.options.batch;
  if (!pads_evenly(conv)) return std::nullopt;
  Call full(conv, batch);
  if (!full.choose(kMostWorkspace)) return std::nullopt;
  const std::int64_t room = static_cast<std::int64_t>(full.workspace) + kSpare;
  const View workspace{static_cast<int>(planning.buffers.size()), Type::i8, 0, {1}, {1}, {}, {}};
  planning.buffers.emplace_back().bytes = ceil_div(room, std::int64_t{batch});

  Task task{{}, {conv.input}, {conv.output, workspace}};
  task.step.kernel = task.step.instruction = "cudnn";
  task.constant_bytes = static_cast<std::int64_t>(conv.weights->size()) * size_of(conv.input.type);
  task.bind = [=](DeviceMemory& memory) -> Launcher {
    const void* weights = upload_weights(conv, memory);
    void* scratch = memory.address(workspace.buffer);
    return [=, x = memory.pixels(conv.input).data, y = memory.pixels(conv.output).data](const Run& run) {
      Call call(conv, run.samples);
      if (!call.choose(room)) call = full;
      Launch launch;
      launch.call = [=](cudaStream_t stream) {
        const float one = 1, zero = 0;
        expect(with_handle([&](cudnnHandle_t handle) {
          expect(CUDNN(SetStream)(handle, stream));
          return CUDNN(ConvolutionForward)(handle, &one, call.input.get(), x, call.filter.get(), weights,
                                           call.window.get(), call.algorithm, scratch, call.workspace, &zero,
                                           call.output.get(), y);
        }));
      };
      return std::vector{launch};
    };
  };
  return task;
}

}  // namespace saccade::hal::cuda
