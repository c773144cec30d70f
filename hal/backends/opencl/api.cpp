#include "hal/backends/opencl/api.h"

#include <fmt/core.h>

#include "base/shared_library.h"
#include "saccade/error.h"

namespace saccade::hal::opencl {
namespace {

/// Some boards' own drivers lack the name with a version, which the Khronos loader has.
Library open_library() {
  try {
    return Library("libOpenCL.so.1");
  } catch (const Error&) {
    return Library("libOpenCL.so");
  }
}

cl::Api load_api() {
  const Library library = open_library();
  cl::Api functions{};
#define SACCADE_LOAD(name, ...) \
  functions.name = library.need<std::remove_pointer_t<decltype(functions.name)>>("cl" #name);
  SACCADE_OPENCL_FUNCTIONS(SACCADE_LOAD)
#undef SACCADE_LOAD
  return functions;
}

bool is_lack_of_memory(cl::Status status) {
  return status == cl::kAllocationFailure || status == cl::kOutOfHostMemory ||
         status == cl::kInvalidBufferSize;
}

std::string failure_text(cl::Status status, const std::string& doing) {
  return fmt::format(
      "OpenCL could not {}: error {}{}", doing, status,
      is_lack_of_memory(status) ? ", which is a lack of memory. Try a smaller batch or size" : "");
}

}  // namespace

const cl::Api& api() {
  static const cl::Api functions = load_api();
  return functions;
}

void check(cl::Status status, const std::string& doing) {
  if (status != cl::kSuccess) throw Error(failure_text(status, doing));
}

void check_work(cl::Status status, const std::string& doing) {
  if (status != cl::kSuccess && !is_lack_of_memory(status)) throw DeviceError(failure_text(status, doing));
  check(status, doing);
}

void Release::operator()(cl::Queue queue) const {
  api().Finish(queue);
  api().ReleaseCommandQueue(queue);
}

}  // namespace saccade::hal::opencl
