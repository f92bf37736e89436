#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace sagitta::app {

using Json = nlohmann::ordered_json;

enum class PageKind { plots, display };

/// A page that needs no other file. Its script makes all of it from `data`, and sets text only as
/// text.
std::string html_page(PageKind kind, Json const& data);

}  // namespace sagitta::app
