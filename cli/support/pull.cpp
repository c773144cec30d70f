#include "cli/support/pull.h"

#include <curl/curl.h>
#include <fmt/core.h>
#include <openssl/evp.h>

#include <filesystem>
#include <memory>

#include "base/files.h"
#include "pipelines/sources/common/settings.h"
#include "saccade/error.h"

namespace saccade::cli {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kStallSeconds = 20;

std::string sha256(const std::string& bytes) {
  unsigned char digest[32];
  if (EVP_Digest(bytes.data(), bytes.size(), digest, nullptr, EVP_sha256(), nullptr) != 1)
    throw Error("OpenSSL cannot compute SHA-256");
  std::string hex;
  for (const unsigned char byte : digest) hex += fmt::format("{:02x}", byte);
  return hex;
}

bool is_intact(const std::string& path, const load::CatalogueFile& file) {
  try {
    return sha256(read_file(path, file.bytes)) == file.sha256;
  } catch (const InputError&) {
    return false;
  }
}

struct Transfer {
  const load::CatalogueFile& file;
  const ProgressCallback& progress;
  std::string bytes;
  bool too_long = false;
};

std::size_t receive(char* data, std::size_t, std::size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  const auto received = static_cast<std::int64_t>(transfer.bytes.size() + size);
  transfer.too_long = received > transfer.file.bytes;
  if (transfer.too_long) return 0;
  transfer.bytes.append(data, size);
  if (transfer.progress) transfer.progress(transfer.file.name, received, transfer.file.bytes);
  return size;
}

std::string download(const std::string& url, const load::CatalogueFile& file,
                     const ProgressCallback& progress) {
  const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* const curl = owner.get();
  if (curl == nullptr) throw Error("libcurl cannot start");
  Transfer transfer{file, progress};
  transfer.bytes.reserve(file.bytes);
  char cause[CURL_ERROR_SIZE] = "";
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "saccade");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 8L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  const CURLcode code = curl_easy_perform(curl);
  if (code != CURLE_OK && !transfer.too_long)
    throw Error(fmt::format("cannot download {}: {}", sources::redact(url),
                            cause[0] != 0 ? cause : curl_easy_strerror(code)));
  if (transfer.too_long || sha256(transfer.bytes) != file.sha256)
    throw Error(
        fmt::format("{} is not the publisher's file, which has {} bytes and the SHA-256 {}. A proxy or "
                    "a sign-in page may have answered in its place",
                    sources::redact(url), file.bytes, file.sha256));
  return std::move(transfer.bytes);
}

}  // namespace

std::string pull_model(const load::CatalogueEntry& entry, const std::string& folder,
                       const std::string& mirror, const ProgressCallback& progress) {
  std::string card = load::card_path(entry, folder);
  const std::filesystem::path home = std::filesystem::path(card).parent_path();
  for (const load::CatalogueFile& file : entry.files) {
    const std::string path = home / file.name;
    if (is_intact(path, file)) continue;
    const std::string url =
        mirror.empty() ? file.url : mirror + (mirror.back() == '/' ? "" : "/") + file.name;
    const std::string bytes = download(url, file, progress);
    std::error_code failure;
    std::filesystem::create_directories(home, failure);
    if (failure) throw Error(fmt::format("cannot make {}: {}", home.string(), failure.message()));
    write_file(path, bytes);
  }
  write_file(card, entry.card);
  return card;
}

}  // namespace saccade::cli
