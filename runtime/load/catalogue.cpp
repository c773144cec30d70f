#include "runtime/load/catalogue.h"

#include <unistd.h>

#include <cstdlib>

#include "saccade/error.h"

namespace saccade::load {
namespace {

constexpr const char* kSystemFolder = "/usr/local/share/saccade/models";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// A file of dog-qiuqiu/Yolo-Fastest, at the commit that the checksums were taken from.
CatalogueFile yolo_fastest_file(const std::string& path, std::int64_t bytes, const char* sha256) {
  const std::string root =
      "https://raw.githubusercontent.com/dog-qiuqiu/Yolo-Fastest/96a2900d163196c396e73f3fdab04ca4dd9a2f70/";
  return {path.substr(path.rfind('/') + 1), root + path, sha256, bytes};
}

CatalogueFile photograph() {
  return yolo_fastest_file("data/dog.jpg", 163759,
                           "5a9522051c3cec2bbd2f6323fccba32e8fbf3ddcc2b3e2fd46b04c720bc6f866");
}

/// `size` is "nano", "tiny" or "s".
CatalogueEntry yolox(const std::string& size, const char* quality, std::int64_t bytes, const char* sha256) {
  const std::string file = "yolox_" + size + ".onnx";
  const std::string release = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/";
  return {"yolox-" + size,
          std::string("80 COCO classes, ") + quality + "; by Megvii, Apache-2.0",
          {{file, release + file, sha256, bytes}, photograph()},
          "path: " + file + "\nlabels: coco\n"};
}

CatalogueEntry yolo_fastest(const char* name, const char* quality, const CatalogueFile& cfg,
                            const CatalogueFile& weights) {
  return {
      name,
      std::string("80 COCO classes, 320x320, ") + quality + "; by dog-qiuqiu, YOLO licence (public domain)",
      {cfg, weights,
       yolo_fastest_file("data/coco.names", 625,
                         "634a1132eb33f8091d60f2c346ababe8b905ae08387037aed883953b7329af84"),
       photograph()},
      "path: " + cfg.name + "\nweights: " + weights.name + "\nlabels: coco.names\n"};
}

}  // namespace

const std::vector<CatalogueEntry>& catalogue() {
  static const std::string zoo = "ModelZoo/yolo-fastest-1.1_coco/yolo-fastest-1.1";
  static const std::vector<CatalogueEntry> entries = {
      yolox("nano", "416x416, the one to start with", 3659407,
            "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d"),
      yolox("tiny", "416x416, more accurate", 20219662,
            "427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7"),
      yolox("s", "640x640, the most accurate", 35858002,
            "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063"),
      yolo_fastest("yolo-fastest", "the quickest",
                   yolo_fastest_file(zoo + ".cfg", 9685,
                                     "f6df5775c1e862998cf69046eba9265be3ae84dfe8b2caab7529823f0795bf70"),
                   yolo_fastest_file(zoo + ".weights", 1384268,
                                     "1c445c42bbd6df63edea2cc69f99667b5650d663ca11e34b116240740cd42890")),
      yolo_fastest("yolo-fastest-xl", "a larger yolo-fastest",
                   yolo_fastest_file(zoo + "-xl.cfg", 9696,
                                     "c458427acc4fbeabceff4528ef7b65b066c0308ce599460f8ba299eba63abad3"),
                   yolo_fastest_file(zoo + "-xl.weights", 3693964,
                                     "fac5fb41786c1f38f04972a658443b189f48720d7d117f9a044100e98a35b0c5")),
  };
  return entries;
}

const CatalogueEntry* find_in_catalogue(const std::string& name) {
  for (const CatalogueEntry& entry : catalogue())
    if (entry.name == name) return &entry;
  return nullptr;
}

std::string models_folder() {
  if (std::string folder = variable("SACCADE_MODELS"); !folder.empty()) return folder;
  if (const std::string data = variable("XDG_DATA_HOME"); !data.empty()) return data + "/saccade/models";
  const std::string home = variable("HOME");
  return geteuid() == 0 || home.empty() ? kSystemFolder : home + "/.local/share/saccade/models";
}

std::string card_path(const CatalogueEntry& entry, const std::string& folder) {
  return folder + "/" + entry.name + "/" + entry.name + ".yaml";
}

std::string pulled_card(const CatalogueEntry& entry) {
  for (const std::string& folder : {models_folder(), std::string(kSystemFolder)})
    if (std::string card = card_path(entry, folder); access(card.c_str(), R_OK) == 0) return card;
  return {};
}

std::optional<std::string> catalogue_card(const std::string& name) {
  const CatalogueEntry* entry = find_in_catalogue(name);
  if (entry == nullptr) return std::nullopt;
  if (std::string card = pulled_card(*entry); !card.empty()) return card;
  throw InputError(name + " is not in " + models_folder() + " yet. Fetch it with: saccade models pull " +
                   name);
}

}  // namespace saccade::load
