// Drawing, and what a CUDA array needs before it is read.
#include <cstring>

#include "hal/frames/driver.h"
#include "pipelines/batching/worker.h"
#include "pipelines/drawing/annotate.h"
#include "runtime/api/c/handles.h"

namespace saccade::python {
extern "C" {

/// Writes the upright frame to `rgb`, with the detections of `result` unless that is null.
saccade_status saccade_python_draw(const saccade_frame* frame, const saccade_result* result,
                                   std::uint8_t* rgb, int width, int height) {
  return c_api::guarded([&] {
    FrameResult drawn;
    drawn.frame = c_api::object_of<c_api::FrameObject>(frame)->input.slot.frame;
    drawn.width = drawn.frame.upright_width();
    drawn.height = drawn.frame.upright_height();
    if (drawn.width != width || drawn.height != height)
      throw InputError(fmt::format("the picture is {}x{}, and the detections are of one that was {}x{}",
                                   drawn.width, drawn.height, width, height));
    if (result != nullptr) {
      const auto found = c_api::object_of<c_api::ResultObject>(result);
      static_cast<Instances&>(drawn) = found->instances;
      drawn.labels = found->labels;
    }
    const Image image = drawing::annotate(drawn, width, height);
    std::memcpy(rgb, image.pixels.data(), image.pixels.size());
  });
}

/// Waits until an array has been written: by `stream`, or where its maker names none, as PyTorch does, by any
/// stream. With a `detector`, it must be on that one's GPU.
saccade_status saccade_python_await_array(const saccade_detector* detector, std::uint64_t address,
                                          void* stream) {
  return c_api::guarded([&] {
    const int wanted =
        detector != nullptr ? batching::gpu_of(c_api::object_of<c_api::DetectorObject>(detector)->engine) : 0;
    if (wanted < 0) throw InputError("the array is in GPU memory, and the detector runs on no CUDA GPU");
    constexpr int kDeviceOrdinal = 9;  // CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    int gpu = -1;
    hal::frames::call("cuInit", 0U);
    try {
      hal::frames::call("cuPointerGetAttribute", &gpu, kDeviceOrdinal, address);
    } catch (const Error& error) {
      throw InputError(fmt::format("the array's address is not one of CUDA's: {}", error.what()));
    }
    if (detector != nullptr && gpu != wanted)
      throw InputError(fmt::format("the array is on GPU {}, and the detector on GPU {}", gpu, wanted));
    const hal::frames::ContextScope scope(gpu);
    if (stream != nullptr)
      hal::frames::call("cuStreamSynchronize", stream);
    else
      hal::frames::call("cuCtxSynchronize");
  });
}

}  // extern "C"
}  // namespace saccade::python
