#include "hal/backends/opencl/context.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "hal/backends/opencl/binary_cache.h"
#include "hal/backends/opencl/kernel.h"
#include "saccade/error.h"

namespace saccade::hal::opencl {
namespace {

/// Each with the extension that offers it, the best first.
const std::pair<const char*, DotProduct> kDotProducts[] = {
    {kNvidiaExtension, {"DOT_PTX", "dp4a"}},
    {"cl_arm_integer_dot_product_accumulate_int8", {"DOT_ARM_ACCUMULATE", "arm_dot_acc"}},
    {"cl_arm_integer_dot_product_int8", {"DOT_ARM", "arm_dot"}},
    {"cl_khr_integer_dot_product", {"DOT_KHRONOS", "dot_4x8packed"}},
};

std::string binary_of(cl::Program program) {
  std::string binary(query<cl::Size>(api().GetProgramInfo, program, cl::kBinarySizes), '\0');
  char* start = binary.data();
  const cl::Status status = api().GetProgramInfo(program, cl::kBinaries, sizeof start, &start, nullptr);
  return status == cl::kSuccess ? binary : "";
}

}  // namespace

Context& Context::of(int index) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<int, std::unique_ptr<Context>>;
  const std::lock_guard<std::mutex> lock(mutex);
  std::unique_ptr<Context>& context = contexts[index];
  if (!context) context.reset(new Context(probe().devices.at(index)));
  return *context;
}

Context::Context(const Properties& device) : device_(device), options_("-cl-std=CL1.2 -w") {
  cl::Status status = cl::kSuccess;
  context_ = api().CreateContext(nullptr, 1, &device.id, nullptr, nullptr, &status);
  check(status, "open " + device.name);
  if (device.exact_division) options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
}

Owned<cl::Queue> Context::make_queue(bool timed) const {
  return create("a queue", api().CreateCommandQueue, context_, device_.id, timed ? cl::kProfiling : 0);
}

Owned<cl::Memory> Context::allocate(std::int64_t bytes, const void* contents) const {
  if (bytes > device_.max_allocation)
    throw Error(
        fmt::format("{} MiB are needed in one piece, and {} allows {} MiB. Try a smaller batch or size",
                    bytes >> 20, device_.name, device_.max_allocation >> 20));
  if (bytes == 0) contents = nullptr;
  return create("a buffer", api().CreateBuffer, context_,
                contents != nullptr ? cl::kReadOnly | cl::kCopyHost : cl::kReadWrite,
                static_cast<cl::Size>(std::max<std::int64_t>(bytes, 1)), contents);
}

SharedProgram Context::from_binary(const std::string& binary) const {
  if (binary.empty()) return nullptr;
  const cl::Size size = binary.size();
  const char* start = binary.data();
  Owned<cl::Program> program(
      api().CreateProgramWithBinary(context_, 1, &device_.id, &size, &start, nullptr, nullptr));
  if (!program ||
      api().BuildProgram(program.get(), 1, &device_.id, options_.c_str(), nullptr, nullptr) != cl::kSuccess)
    return nullptr;
  return program;
}

SharedProgram Context::from_source(const std::string& source) const {
  const char* start = source.c_str();
  Owned<cl::Program> program =
      create("a program", api().CreateProgramWithSource, context_, 1U, &start, nullptr);
  const cl::Status status =
      api().BuildProgram(program.get(), 1, &device_.id, options_.c_str(), nullptr, nullptr);
  if (status != cl::kSuccess)
    throw Error(fmt::format("the compiler of {} gave error {}: {}", device_.name, status,
                            query_text(api().GetProgramBuildInfo, program.get(), device_.id, cl::kBuildLog)));
  return program;
}

SharedProgram Context::build(const std::string& source, bool cache_on_disk) {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (auto entry = programs_.begin(); entry != programs_.end();)
      entry = entry->second.expired() ? programs_.erase(entry) : std::next(entry);
    if (const auto found = programs_.find(source); found != programs_.end())
      if (SharedProgram program = found->second.lock()) return program;
  }
  const std::string key = fmt::format("{}\n{}\n{}\n{}", device_.name, device_.driver, options_, source);
  SharedProgram program = cache_on_disk ? from_binary(find_binary(key)) : nullptr;
  if (!program) {
    program = from_source(source);
    if (cache_on_disk) store_binary(key, binary_of(program.get()));
  }
  const std::lock_guard<std::mutex> lock(mutex_);
  programs_[source] = program;
  return program;
}

bool Context::passes_trial(const DotProduct& dot) {
  // The bytes are 3, -2, 127, -128 and -5, 7, 127, -128.
  std::array<std::uint32_t, 3> numbers{0x807FFE03, 0x807F07FB, 1000};
  constexpr std::uint32_t kWanted = 1000 - 15 - 14 + 127 * 127 + 128 * 128;
  const SharedProgram program =
      build(fmt::format("#define {}\n#define KERNEL trial\n#define INLINE static inline\n{}{}", dot.macro,
                        kernel_file("dot"), kernel_file("dot_trial")),
            true);
  const Owned<cl::Kernel> kernel = create("a kernel", api().CreateKernel, program.get(), "trial");
  const Owned<cl::Memory> memory = allocate(sizeof numbers);
  const Owned<cl::Queue> queue = make_queue();
  const cl::Memory buffer = memory.get();
  const cl::Size one = 1;
  const std::string doing = "try it";
  check(api().SetKernelArg(kernel.get(), 0, sizeof(cl::Memory), &buffer), doing);
  check(api().EnqueueWriteBuffer(queue.get(), buffer, 1, 0, sizeof numbers, numbers.data(), 0, nullptr,
                                 nullptr),
        doing);
  check(api().EnqueueNDRangeKernel(queue.get(), kernel.get(), 1, nullptr, &one, &one, 0, nullptr, nullptr),
        doing);
  check(
      api().EnqueueReadBuffer(queue.get(), buffer, 1, 0, sizeof numbers, numbers.data(), 0, nullptr, nullptr),
      doing);
  return numbers[2] == kWanted;
}

const DotProduct& Context::dot_product() {
  std::call_once(dot_chosen_, [this] {
    for (const auto& [extension, dot] : kDotProducts) {
      if (!device_.has(extension)) continue;
      try {
        if (!passes_trial(dot)) throw Error("its sum was wrong");
        dot_ = dot;
        return;
      } catch (const Error& error) {
        log::debug("{} is not used on {}: {}", dot.name, device_.name, error.what());
      }
    }
  });
  return dot_;
}

}  // namespace saccade::hal::opencl
