#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sagitta {

/// The cuts of the TPC tracker. `Settings::list` gives each one's meaning and unit.
struct TpcSettings {
  int min_hits = 0;
  int max_missed_rows = 6;
  float seed_chi2 = 12;
  float max_slope_z = 0;
  float search_chi2 = 16;
  float search_margin = 0.04F;
  float search_scattering = 2;
  float crowding_error = 0.1F;
  float crowding_cut = 4;
  float min_own_fraction = 0.5F;
  float merge_chi2 = 30;
  float merge_gap = 0.5F;
  float outlier_chi2 = 7;
  float reject_chi2 = 25;
  float split_error = 0.06F;
  float edge_error = 0.05F;
  float run_error = 0;
  float run_chi2 = 20;
  float edge_width = 5;
  float join_chi2 = 30;
  float kink_chi2 = 30;
};

/// The cuts of the cluster finder.
struct ClusterSettings {
  float min_peak = 3;
  float min_charge = 5;
  float valley = 1;
  float split_share = 0.05F;
  float hot_share = 0.7F;
};

/// How the charge per cm is measured, and particles are told by it.
struct DedxSettings {
  float kept_share = 0.6F;
  float threshold = 4;
  float cluster_spread = 0.6F;
  float plateau = 100;
  float pion_odds = 2.5F;
};

/// The cuts with which TPC tracks are extended to silicon and to the TRD.
struct MatchingSettings {
  float chi2 = 20;
  float hole_penalty = 2;
  float min_score = 0;
  int min_its_hits = 2;
  int min_trd_hits = 2;
};

/// The last stage that digits or pages go through.
enum class StopAfter { tracks, clusters };

/// The cuts of the silicon tracker.
struct PixelSettings {
  int min_hits = 0;
  int max_skipped_layers = 1;
  float max_z0 = 0;
  float d0_sigma = 0.03F;
  float search_chi2 = 16;
  float search_mass = 0.4F;
  float max_chi2 = 12;
  float min_score = -2;
  float hole_penalty = 4;
  int max_shared_hits = 1;
  float share_penalty = 6;
  float vertex_separation = 0;
  float vertex_chi2 = 12;
  int vertex_min_tracks = 3;
  float vertex_split = 6;
};

/// The cuts with which seeds are followed through a whole silicon detector.
struct FollowSettings {
  float chi2 = 36;
  float seed_chi2 = 10;
  float stop_penalty = 3;
  float branch_margin = 4;
  int max_branches = 6;
};

/// One round of seeding, following and selecting in silicon, among the hits that are left.
struct PassSettings {
  float min_pt = 0;
  float d0_sigma = 0;
  float max_z0 = 0;
  float min_radius = 0;
  int first_layer = 0;
  int last_layer = 0;
  int skipped_layers = 0;
  float min_seed_score = -6;
  float min_score = 5;
  bool best_seeds_only = false;
  bool displaced = false;
  int max_event_hits = 0;
};

/// The cuts on the decays of neutral particles.
struct V0Settings {
  float min_d0_chi2 = 12;
  float max_chi2 = 25;
  float max_qt = 0.3F;
};

/// One setting, as text.
struct SettingInfo {
  std::string key;
  std::string value;
  std::string meaning;
};

/// Physics settings. Launch settings, which never change a result, are in `Execution`.
struct Settings {
  float min_pt = 0;
  float mass = 0.13957F;
  bool strict = false;
  TpcSettings tpc{};
  PixelSettings pixel{};
  ClusterSettings clusters{};
  StopAfter stop_after = StopAfter::tracks;
  DedxSettings dedx{};
  MatchingSettings matching{};
  bool displaced = false;
  FollowSettings follow{};
  /// If there are any, they take the place of the passes that follow from the detector. Their keys
  /// are such as "passes.0.min_pt".
  std::vector<PassSettings> passes{};
  int charge = 1;
  bool residuals = false;
  bool v0s = false;
  V0Settings v0{};
  bool identify = false;

  /// Sets one value by its key, such as "tpc.min_hits". Throws ConfigError for an unknown key,
  /// naming the nearest, or for a value out of range.
  void set(std::string_view key, std::string_view value);
  /// Throws ConfigError if a value is out of range.
  void validate() const;
  [[nodiscard]] std::vector<SettingInfo> list() const;
};

}  // namespace sagitta
