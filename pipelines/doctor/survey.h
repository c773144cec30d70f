// What `saccade doctor` learns of a machine, and what it concludes.
#pragma once

#include <string>
#include <vector>

#include "hal/device/device.h"
#include "hal/device/machine.h"
#include "pipelines/sources/gst/decoders.h"

namespace saccade::doctor {

struct Camera {
  std::string path;
  std::string name;
  std::vector<std::string> modes;  ///< The largest of each format, as "mjpeg 1920x1080 at 30 fps".
  std::string fault;               ///< Why it cannot be opened.
};

struct Survey {
  hal::Machine machine;
  hal::GpuProbe probe;
  hal::GpuReadings readings;
  hal::BackendChoice floating, quantised;  ///< What `auto` gives each kind of model.
  std::vector<gst::Decoder> decoders;
  std::vector<Camera> cameras;
  std::vector<hal::Alternative> alternatives;
};

/// `probe` is that of GPU `gpu`. `root` is "" for this machine, or the folder of a recorded tree.
Survey survey(const hal::GpuProbe& probe, int gpu, const std::string& root = "");

/// The GPU that models will run on; -1 for the CPU.
inline int gpu_of(const Survey& survey) { return survey.floating.gpu ? survey.floating.gpu->index : -1; }

struct Finding {
  bool is_problem = false;  ///< Something does not work. Otherwise it is advice.
  std::string code;         ///< For scripts, as "no_permission".
  std::string message;      ///< The cause and its cure.
};

/// A pure function.
std::vector<Finding> findings_of(const Survey& survey);

}  // namespace saccade::doctor
