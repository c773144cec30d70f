// saccade infer: tensors in, tensors out.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>

#include "base/files.h"
#include "cli/support/command.h"
#include "runtime/engine/samples.h"
#include "runtime/formats/npy/npy.h"
#include "runtime/load/load.h"
#include "runtime/load/open.h"

namespace saccade::cli::infer_command {
namespace {

struct Arguments {
  ModelOptions model;
  std::vector<std::string> inputs, tensors;
  std::string folder;
};

std::string file_name(std::string tensor) {
  for (char& c : tensor) {
    const bool plain =
        (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '.' || c == '-';
    if (!plain) c = '_';
  }
  return tensor + ".npy";
}

void write_outputs(const std::vector<FloatTensor>& outputs, const std::filesystem::path& folder) {
  std::map<std::string, std::string> owners;
  for (const FloatTensor& output : outputs) {
    const std::string& owner = owners.emplace(file_name(output.name), output.name).first->second;
    if (owner != output.name)
      throw InputError(
          fmt::format("the tensors '{}' and '{}' would both be {}", owner, output.name, file_name(owner)));
  }
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    throw InputError(fmt::format("{}: cannot make the folder: {}", folder.string(), error.message()));
  std::vector<std::pair<std::string, std::string>> files;
  files.reserve(outputs.size());
  for (const FloatTensor& output : outputs)
    files.emplace_back(folder / file_name(output.name), npy::encode_npy(output));
  write_files(files);
  for (std::size_t i = 0; i < files.size(); ++i)
    fmt::print("{} {}\n", files[i].first, to_string(outputs[i].dims));
}

int infer(const Arguments& arguments) {
  formats::LoadOptions load;
  load.for_detection = false;
  load.keep = arguments.tensors;
  std::vector<FloatTensor> inputs;
  for (const std::string& path : arguments.inputs) {
    inputs.push_back(npy::read_npy(path));
    load.input_shapes.push_back(inputs.back().dims);
    load.input_values.push_back(share(inputs.back().values));
  }
  engine::Engine network =
      load::open_engine(load::load_model(arguments.model, load), {}, {engine::Task::infer});
  const auto is_empty = [](const FloatTensor& input) { return input.values.empty(); };
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(), is_empty), inputs.end());
  write_outputs(engine::join_samples(network.infer(inputs), network.model()), arguments.folder);
  return 0;
}

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  command.option("--input", &arguments->inputs,
                 "An .npy file, NCHW for an image; repeat it for each of the model's inputs",
                 Command::required);
  command.option("-o,--output", &arguments->folder, "The folder for each output's NAME.npy",
                 Command::required);
  command.list_option("--tensor", arguments->tensors, "Inner tensors to write as well");
  command.model_options(arguments->model);
  command.run([arguments] { return infer(*arguments); });
}

const Registration registration(50, "infer", "Run a network on tensors, with no pre-processing or decoding",
                                define);

}  // namespace
}  // namespace saccade::cli::infer_command
