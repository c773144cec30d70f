// The part of OpenCL 1.2's C interface that the backend calls. It is declared here and loaded at run time, so
// that neither building saccade nor running it needs OpenCL.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace saccade::hal::opencl {

namespace cl {

using Status = std::int32_t;
using Uint = std::uint32_t;
using Bits = std::uint64_t;
using Size = std::size_t;

using Platform = struct OpaquePlatform*;
using Device = struct OpaqueDevice*;
using Context = struct OpaqueContext*;
using Queue = struct OpaqueQueue*;
using Memory = struct OpaqueMemory*;
using Program = struct OpaqueProgram*;
using Kernel = struct OpaqueKernel*;
using Event = struct OpaqueEvent*;

constexpr Status kSuccess = 0, kAllocationFailure = -4, kOutOfHostMemory = -6, kInvalidBufferSize = -61;
constexpr Uint kPlatformVersion = 0x0901, kPlatformName = 0x0902;
constexpr Uint kDeviceType = 0x1000, kComputeUnits = 0x1002, kMaxGroupSize = 0x1004, kMaxItemSizes = 0x1005,
               kMaxAllocation = 0x1010, kSingleConfig = 0x101B, kLocalMemoryType = 0x1022,
               kLocalMemorySize = 0x1023, kCompilerAvailable = 0x1028, kDeviceName = 0x102B,
               kDriverVersion = 0x102D, kExtensions = 0x1030, kNativeFloatWidth = 0x103A,
               kLanguageVersion = 0x103D;
constexpr Uint kBinarySizes = 0x1165, kBinaries = 0x1166, kBuildLog = 0x1183;
constexpr Uint kKernelGroupSize = 0x11B0, kKernelLocalMemory = 0x11B2;
constexpr Uint kCommandStart = 0x1282, kCommandEnd = 0x1283;
constexpr Uint kDedicatedLocalMemory = 1;
constexpr Bits kTypeCpu = 1 << 1, kTypeGpu = 1 << 2, kTypeAll = 0xFFFFFFFF;
constexpr Bits kHasFma = 1 << 5, kHasExactDivision = 1 << 7;
constexpr Bits kReadWrite = 1 << 0, kReadOnly = 1 << 2, kCopyHost = 1 << 5;
constexpr Bits kProfiling = 1 << 1;

}  // namespace cl

// Each function's name after "cl", its result, and its parameters.
#define SACCADE_OPENCL_FUNCTIONS(X)                                                                       \
  X(GetPlatformIDs, Status, Uint, Platform*, Uint*)                                                       \
  X(GetPlatformInfo, Status, Platform, Uint, Size, void*, Size*)                                          \
  X(GetDeviceIDs, Status, Platform, Bits, Uint, Device*, Uint*)                                           \
  X(GetDeviceInfo, Status, Device, Uint, Size, void*, Size*)                                              \
  X(CreateContext, Context, const std::intptr_t*, Uint, const Device*, void*, void*, Status*)             \
  X(CreateCommandQueue, Queue, Context, Device, Bits, Status*)                                            \
  X(CreateBuffer, Memory, Context, Bits, Size, const void*, Status*)                                      \
  X(CreateProgramWithSource, Program, Context, Uint, const char**, const Size*, Status*)                  \
  X(CreateProgramWithBinary, Program, Context, Uint, const Device*, const Size*, const char**, Status*,   \
    Status*)                                                                                              \
  X(BuildProgram, Status, Program, Uint, const Device*, const char*, void*, void*)                        \
  X(GetProgramInfo, Status, Program, Uint, Size, void*, Size*)                                            \
  X(GetProgramBuildInfo, Status, Program, Device, Uint, Size, void*, Size*)                               \
  X(CreateKernel, Kernel, Program, const char*, Status*)                                                  \
  X(GetKernelWorkGroupInfo, Status, Kernel, Device, Uint, Size, void*, Size*)                             \
  X(SetKernelArg, Status, Kernel, Uint, Size, const void*)                                                \
  X(EnqueueNDRangeKernel, Status, Queue, Kernel, Uint, const Size*, const Size*, const Size*, Uint,       \
    const Event*, Event*)                                                                                 \
  X(EnqueueReadBuffer, Status, Queue, Memory, Uint, Size, Size, void*, Uint, const Event*, Event*)        \
  X(EnqueueWriteBuffer, Status, Queue, Memory, Uint, Size, Size, const void*, Uint, const Event*, Event*) \
  X(EnqueueFillBuffer, Status, Queue, Memory, const void*, Size, Size, Size, Uint, const Event*, Event*)  \
  X(EnqueueMarkerWithWaitList, Status, Queue, Uint, const Event*, Event*)                                 \
  X(GetEventProfilingInfo, Status, Event, Uint, Size, void*, Size*)                                       \
  X(WaitForEvents, Status, Uint, const Event*)                                                            \
  X(Flush, Status, Queue)                                                                                 \
  X(Finish, Status, Queue)                                                                                \
  X(ReleaseCommandQueue, Status, Queue)                                                                   \
  X(ReleaseMemObject, Status, Memory)                                                                     \
  X(ReleaseProgram, Status, Program)                                                                      \
  X(ReleaseKernel, Status, Kernel)                                                                        \
  X(ReleaseEvent, Status, Event)

namespace cl {

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarations
#define SACCADE_DECLARE(name, Result, ...) Result (*name)(__VA_ARGS__);
  SACCADE_OPENCL_FUNCTIONS(SACCADE_DECLARE)
#undef SACCADE_DECLARE
};

}  // namespace cl

/// Throws Error, with the loader's reason, where there is no OpenCL.
const cl::Api& api();

/// Throws Error unless `status` is success. `doing` is such as "make a queue".
void check(cl::Status status, const std::string& doing);
/// The same for work on a queue, after whose failure a context cannot be trusted: it throws DeviceError.
void check_work(cl::Status status, const std::string& doing);

struct Release {
  void operator()(cl::Queue queue) const;  ///< It waits for the queue's work first.
  void operator()(cl::Memory memory) const { api().ReleaseMemObject(memory); }
  void operator()(cl::Program program) const { api().ReleaseProgram(program); }
  void operator()(cl::Kernel kernel) const { api().ReleaseKernel(kernel); }
  void operator()(cl::Event event) const { api().ReleaseEvent(event); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls one of the Create functions, whose last parameter is the status.
template <class Create, class... Arguments>
auto create(const std::string& what, Create function, Arguments... arguments) {
  cl::Status status = cl::kSuccess;
  Owned<decltype(function(arguments..., &status))> made(function(arguments..., &status));
  check(status, "make " + what);
  return made;
}

/// Calls one of the Get...Info functions for a list; it is empty where that fails.
template <class Element, class Query, class... Arguments>
std::vector<Element> query_list(Query function, Arguments... arguments) {
  cl::Size bytes = 0;
  if (function(arguments..., 0, nullptr, &bytes) != cl::kSuccess) return {};
  std::vector<Element> list((bytes + sizeof(Element) - 1) / sizeof(Element));
  if (function(arguments..., bytes, list.data(), nullptr) != cl::kSuccess) return {};
  return list;
}

/// The same for one number; 0 where that fails.
template <class Number, class Query, class... Arguments>
Number query(Query function, Arguments... arguments) {
  Number number{};
  function(arguments..., sizeof number, &number, nullptr);
  return number;
}

template <class Query, class... Arguments>
std::string query_text(Query function, Arguments... arguments) {
  std::vector<char> text = query_list<char>(function, arguments...);
  text.push_back('\0');
  return text.data();
}

}  // namespace saccade::hal::opencl
