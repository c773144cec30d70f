// The work of a `Detect` after its list of boxes: which kernels give their masks, keypoints or angles, and
// the memory that those use.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "hal/device/backend.h"
#include "hal/portable/oriented.h"
#include "hal/program/bind.h"

namespace saccade::hal::lower {

#define SACCADE_AFTER_COMMA(Kernel) , Kernel
using ExtrasKernel = VariantOfRest<void SACCADE_EXTRAS_KERNELS(SACCADE_AFTER_COMMA)>;
#undef SACCADE_AFTER_COMMA

/// The rule by which a backend makes the list that the kernels read. Oriented boxes are only ranked by it.
Suppression listing_rule(const Detect& detect);

/// Each sample has two blocks. The scratch starts with the backend's list: a ResultHeader, and its boxes. The
/// output is only written, so it may be the host's memory.
class ExtrasPlan {
 public:
  /// A sample's masks may cover the input so many times over. The boxes beyond that are left out.
  static constexpr int kMaskLayers = 64;

  /// How widely to spread the kernels.
  struct Spread {
    int boxes;        ///< No list is longer.
    bool one_thread;  ///< The indices will run in order, so nothing is gained by sharing work among them.
  };

  /// For a `Detect` that has extras.
  explicit ExtrasPlan(const Detect& detect);

  std::int64_t scratch_bytes() const { return scratch_bytes_; }
  std::int64_t output_bytes() const { return output_bytes_; }
  /// For a device, which alone knows how long its lists are.
  Spread widest() const { return {listed_, false}; }

  void bind(const Detect& detect, Binder& binder);
  /// To run one after another, once bound.
  std::vector<Bound<ExtrasKernel>> kernels(Arrays<char> scratch, Arrays<char> output, Spread spread) const;

  /// From one sample's output.
  SampleResult read(const char* output) const;

 private:
  void read_masks(const char* output, SampleResult& result) const;

  ExtraCoding::Kind kind_;
  Suppression rule_;
  int listed_, points_ = 0, mask_cells_ = 0;
  float mask_stride_x_ = 1, mask_stride_y_ = 1;
  std::int64_t scratch_bytes_ = 0, output_bytes_ = 0;
  /// Where the arrays start that follow the list in each block.
  std::int64_t scratch_arrays_[2] = {}, output_arrays_[2] = {};
  ExtraLevels head_{};
  Prototypes prototypes_{};
};

}  // namespace saccade::hal::lower
