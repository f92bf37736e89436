#include "page.hpp"

#include <fmt/format.h>

namespace sagitta::app {
namespace {

#include "assets.inc"

/// JSON that cannot end the element that holds it.
std::string embedded(Json const& data) {
  std::string safe;
  for (char const letter : data.dump(-1, ' ', true, Json::error_handler_t::replace)) {
    letter == '<' ? safe += "\\u003c" : safe += letter;
  }
  return safe;
}

}  // namespace

std::string html_page(PageKind kind, Json const& data) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>sagitta</title>
<style>{}</style>
</head>
<body>
<noscript>This page draws with JavaScript.</noscript>
<script type="application/json" id="data">{}</script>
<script>"use strict";
{}{}</script>
</body>
</html>
)",
                     page_css, embedded(data), page_js,
                     kind == PageKind::plots
                         ? std::string(plots_js)
                         : fmt::format("{}{}{}", scene_js, view_js, display_js));
}

}  // namespace sagitta::app
