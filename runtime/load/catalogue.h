// The models that `saccade models pull` can fetch, and where they are kept.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace saccade::load {

struct CatalogueFile {
  std::string name;  ///< In the model's folder.
  std::string url;
  std::string sha256;
  std::int64_t bytes = 0;
};

struct CatalogueEntry {
  std::string name;
  std::string summary;
  std::vector<CatalogueFile> files;
  std::string card;  ///< Written beside the files once they are all there.
};

const std::vector<CatalogueEntry>& catalogue();

/// Null when there is none of that name.
const CatalogueEntry* find_in_catalogue(const std::string& name);

inline bool is_catalogue_name(const std::string& name) { return find_in_catalogue(name) != nullptr; }

/// Where `pull` puts models: $SACCADE_MODELS, or else saccade/models in the XDG data folder. For root that
/// is /usr/local/share, where every user and the service find them.
std::string models_folder();

/// The path that the entry's card has under a folder of models.
std::string card_path(const CatalogueEntry& entry, const std::string& folder);

/// The card in `models_folder()`, or else in root's; empty when it has not been pulled.
std::string pulled_card(const CatalogueEntry& entry);

/// Empty when `name` is not in the catalogue. Throws InputError, with the command to type, when it is and has
/// not been pulled.
std::optional<std::string> catalogue_card(const std::string& name);

}  // namespace saccade::load
