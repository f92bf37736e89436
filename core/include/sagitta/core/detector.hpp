#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "sagitta/core/maps.hpp"

namespace sagitta {

/// One row of pads, the same in every sector. Lengths are in cm.
struct PadRow {
  float x = 0;          ///< Distance from the z axis, or from a rectangular plane's origin.
  float height = 0;     ///< Extent along x.
  int pads = 0;         ///< 0 where unknown: the detector then takes space points only.
  float pad_width = 0;  ///< Extent of a pad along y.
  float width = 0;      ///< Of the whole row in a rectangular plane, where it has no pads.

  bool operator==(PadRow const&) const = default;
};

/// The variance of a cluster along y or z is
/// floor² + (diffusion² · drift + (height · slope)² / 12) / (electrons_per_cm · height).
struct Resolution {
  float floor_y = 0.03F;        ///< cm
  float floor_z = 0.04F;        ///< cm
  float diffusion_y = 0.0209F;  ///< cm / √cm
  float diffusion_z = 0.0221F;  ///< cm / √cm
  float electrons_per_cm = 22;  ///< Effective, after gain fluctuations.
  float response_y = 0.12F;     ///< cm that the pads add to a cluster's width.
  float response_z = 0.2F;      ///< cm that the shaping adds.
  float alignment = 0;  ///< cm by which a whole track may be off against silicon or the TRD.

  bool operator==(Resolution const&) const = default;
};

/// The drift gas. The defaults are those of a neon mixture at one atmosphere.
struct Gas {
  float radiation_length = 28100;  ///< cm
  float mip_loss = 1.8e-6F;        ///< GeV / cm, of a minimum-ionising particle.

  bool operator==(Gas const&) const = default;
};

/// Rows of sectors that give no hits. Each range holds its first and its last, and sectors are
/// numbered as those of clusters.
struct DeadRegion {
  std::array<int, 2> sectors{};
  std::array<int, 2> rows{};

  bool operator==(DeadRegion const&) const = default;
};

enum class RowShape {
  straight,
  arc,  ///< Part of a circle about the z axis.
};

/// The ends of a TPC that have pads, seen along z from its cathode.
enum class DriftSides { both, positive, negative };

/// Where a rectangular pad plane lies. Its rows are stacked along its own x axis, which goes
/// through their middles.
struct Rectangle {
  float x = 0;  ///< Its origin, in cm.
  float y = 0;
  float angle_deg = 0;  ///< The azimuth of its x axis.

  bool operator==(Rectangle const&) const = default;
};

/// What takes the hits of a pad plane from where they seem to be to where they were made.
struct SectorShift {
  int sector = 0;                ///< As clusters number it.
  std::array<float, 3> shift{};  ///< cm along the sector's own x and y, and along z.
  float turn_deg = 0;            ///< About z, anticlockwise, around the middle of its rows.

  bool operator==(SectorShift const&) const = default;
};

/// A time projection chamber, in which electrons drift along z from a cathode to pad planes. Those
/// are sectors around the z axis, or rectangles anywhere.
struct TpcGeometry {
  int sectors = 0;             ///< Pad planes per side.
  float first_sector_deg = 0;  ///< Azimuth of the middle of sector 0.
  float half_length = 0;       ///< cm from the cathode to the pads.
  float drift_per_bin = 0;     ///< cm per time bin; 0 where unknown.
  float dead_edge = 1.5F;      ///< cm at each edge of a sector, for rows without a pad count.
  std::vector<PadRow> rows;    ///< From the inside out.
  Resolution resolution;
  Gas gas;
  std::vector<DeadRegion> dead{};
  RowShape row_shape = RowShape::straight;
  DriftSides sides = DriftSides::both;
  float cathode_z = 0;              ///< cm; 0 if both sides have pads.
  std::vector<Rectangle> planes{};  ///< If there are any, one in place of each sector.
  std::vector<SectorShift> sector_shifts{};
  float mip_dedx = 0;  ///< The `Tracks::dedx` of a minimum-ionising particle; 0 where unknown.

  /// The pad planes of all sides, which clusters and digits number as `sector`.
  [[nodiscard]] int plane_count() const {
    return sides == DriftSides::both ? 2 * sectors : sectors;
  }
  /// The lowest and the highest z of the gas.
  [[nodiscard]] std::array<float, 2> z_range() const;
  /// Whether pad and time can be turned into a position.
  [[nodiscard]] bool takes_clusters() const;
  /// The number within a sector of each row's first pad, and then that of all its pads.
  [[nodiscard]] std::vector<int> first_pads() const;
  [[nodiscard]] bool is_dead(int sector, int row) const;
  /// Azimuth of the middle of a sector, in radians.
  [[nodiscard]] double sector_azimuth(int sector) const;
  /// Half the width of the part of a row that gives clusters, in cm.
  [[nodiscard]] float live_half_width(PadRow const& row) const;

  bool operator==(TpcGeometry const&) const = default;
};

/// A thin cylinder around the z axis, or a disk across it, that scatters and slows particles.
struct Material {
  bool is_cylinder = true;
  float position = 0;  ///< cm: the radius of a cylinder, the z of a disk.
  float low = 0;       ///< Its extent: in z for a cylinder, in r for a disk.
  float high = 0;
  float thickness = 0;         ///< cm
  float radiation_length = 0;  ///< cm
  float density = 0;           ///< g / cm³
  bool operator==(Material const&) const = default;
};

/// Sensors on a cylinder around the z axis or a disk across it. Lengths are in cm.
struct Layer {
  bool is_barrel = true;
  float position = 0;  ///< The radius of a barrel, the z of a disk.
  float low = 0;       ///< Its extent: in z for a barrel, in r for a disk.
  float high = 0;
  float depth = 0.35F;      ///< How far its modules may lie off the surface.
  float sigma_u = 0.001F;   ///< The error of a hit along φ.
  float sigma_v = 0.0025F;  ///< The error along z on a barrel, along r on a disk.
  float thickness = 0.02F;  ///< In radiation lengths.
  bool dead = false;  ///< It gives no hits, and a track that has none in it is no worse for that.
  float mass_per_area = 0;  ///< In g / cm², for energy loss; 0 if it is all silicon.
  float stereo = 0;         ///< The angle from u towards v by which its hits' errors are turned.
  float strip_length = 0;   ///< If it has strips, which the simulation gives by their middles.
  std::array<float, 3> shift{};  ///< Added to the x, y and z of its hits.

  /// The silicon that is as thick, with the layer's own mass.
  [[nodiscard]] Material material() const;
  bool operator==(Layer const&) const = default;
};

/// A part of a silicon layer that gives no hits.
struct DeadPart {
  int layer = 0;
  std::array<float, 2> phi_deg{-180, 180};  ///< From the first, anticlockwise to the second.
  std::array<float, 2> along{-1e4F, 1e4F};  ///< In z on a barrel, in r on a disk.

  bool operator==(DeadPart const&) const = default;
};

/// The barrels and disks of a detector without a TPC. Hits number them in this order, from 0.
struct SiliconGeometry {
  std::vector<Layer> layers;
  /// If any are given, hits are connected only on these pairs of an inner and an outer layer.
  std::vector<std::array<int, 2>> pairs;
  std::vector<DeadPart> dead{};

  bool operator==(SiliconGeometry const&) const = default;
};

/// The most layers of silicon, or of a TRD, that a TPC may have.
inline constexpr int max_stations = 12;

/// The silicon barrels inside a TPC, from the inside out.
struct ItsGeometry {
  std::vector<Layer> layers;
  float time_error = 1;  ///< Of a hit, in the TPC's time bins.
  bool operator==(ItsGeometry const&) const = default;
};

/// Flat chambers outside a TPC. A layer's `position` is the distance of its planes from the axis.
struct TrdGeometry {
  std::vector<Layer> layers;  ///< From the inside out.
  int sectors = 18;
  float first_sector_deg = 10;
  float sigma_slope = 0.03F;  ///< Of a tracklet's dy/dx.
  float time_error = 1;
  bool operator==(TrdGeometry const&) const = default;
};

/// The cylinder that holds all that measures, in cm.
struct Extent {
  float radius = 0;
  float low_z = 0;
  float high_z = 0;
};

enum class DetectorKind { tpc, silicon };

/// Where a detector's collisions usually are, in cm: at x + `slope_x` · (z − `z`), and likewise y.
struct BeamLine {
  float x = 0;
  float y = 0;
  float z = 0;  ///< The middle of the beam spot, or the target.
  float slope_x = 0;
  float slope_y = 0;

  bool operator==(BeamLine const&) const = default;
};

/// A detector as data. `load_detector` in sagitta/io/config.hpp makes one from TOML.
struct Detector {
  std::string name;
  std::string toml;  ///< The text it was read from; empty for a preset.
  DetectorKind kind = DetectorKind::tpc;
  TpcGeometry tpc;
  SiliconGeometry silicon;
  float beam_sigma_z = 6;  ///< The usual spread of its collisions along z, in cm.

  std::vector<Material> material{};  ///< Besides a TPC's gas and the layers' own.
  ItsGeometry its{};
  TrdGeometry trd{};
  BeamLine beam{};           ///< For conditions that state none.
  float material_scale = 1;  ///< There is so many times as much of all material, a TPC's gas too.

  [[nodiscard]] Extent extent() const;
  /// `material`, and that of every barrel and of the TRD.
  [[nodiscard]] std::vector<Material> all_material() const;
  /// Throws ConfigError if the geometry is impossible.
  void validate() const;
};

enum class Readout {
  triggered,   ///< Times count from the collision.
  continuous,  ///< An event is a time frame that holds many collisions at unknown times.
};

/// What holds for a whole run.
struct Conditions {
  float bz = 0;  ///< Field along z, in tesla.
  Readout readout = Readout::triggered;
  float beam_x = 0;                     ///< cm
  float beam_y = 0;                     ///< cm
  std::optional<float> beam_sigma_z{};  ///< cm; default: the detector's.
  Calibration calibration{};
  FieldMap field{};  ///< If there is one, it takes the place of `bz`.
  float beam_z = 0;  ///< cm: the middle of the beam spot, or the target.
  /// The beam line is x = `beam_x` + `beam_slope_x` · (z − `beam_z`), and likewise y.
  float beam_slope_x = 0;
  float beam_slope_y = 0;
  /// A beam line that is all zeros gives way to the detector's, unless this says that it is meant.
  bool states_beam_line = false;
  bool states_beam_z = false;  ///< The same for `beam_z`.

  /// Throws ConfigError if a value is not finite or out of range.
  void validate() const;

  bool operator==(Conditions const&) const = default;
};

}  // namespace sagitta
