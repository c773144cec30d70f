// What comes back from a `Detect`: the device's boxes, and whatever they carry.
#pragma once

#include <map>
#include <vector>

#include "hal/backends/opencl/memory.h"

namespace saccade::hal::opencl {

/// One batch's. Masks, keypoints and angles are worked out on the host, by their portable kernels, so the
/// tensors that those read come back too.
class Results {
 public:
  /// Queues the copies, and does not wait. `lists` is the buffer that NMS writes.
  void fetch(const Detect& detect, int lists, int samples, const DeviceMemory& memory, cl::Queue queue);

  /// Once the queue has done them.
  SampleResult read(const Detect& detect, int sample) const;

  struct Copied {
    std::vector<char> bytes;
    std::int64_t sample_bytes;
  };

 private:
  int lists_ = -1;
  std::map<int, Copied> copies_;  ///< By buffer.
};

}  // namespace saccade::hal::opencl
