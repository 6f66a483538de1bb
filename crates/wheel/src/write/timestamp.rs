//! The one time that every member has, so that a build does not depend on when it ran.

use rocwheel_base::error::{Error, Result};
use time::UtcDateTime;

/// 1980 and 2107 are as far as zip's dates reach.
const EARLIEST: i64 = 315_532_800;
const LATEST: i64 = 4_354_819_198;

#[derive(Debug, Clone, Copy)]
pub struct Timestamp(i64);

impl Default for Timestamp {
    fn default() -> Self {
        Self(EARLIEST)
    }
}

impl Timestamp {
    pub fn from_environment() -> Result<Self> {
        const NAME: &str = "SOURCE_DATE_EPOCH";
        let value = std::env::var_os(NAME).unwrap_or_default();
        match value.to_string_lossy().trim() {
            "" => Ok(Self::default()),
            text => match text.parse::<i64>() {
                Ok(seconds) => Ok(Self::from_unix(seconds)),
                Err(_) => Err(Error::new(
                    NAME,
                    format!("{text:?} is not a whole number"),
                    "Set it to seconds since 1970, or unset it.",
                )),
            },
        }
    }

    /// Zip keeps only even seconds.
    pub fn from_unix(seconds: i64) -> Self {
        Self(seconds.clamp(EARLIEST, LATEST) & !1)
    }

    pub(super) fn from_zip(time: zip::DateTime) -> Self {
        let time = time::PrimitiveDateTime::try_from(time);
        time.map_or(Self::default(), |time| {
            Self::from_unix(time.as_utc().unix_timestamp())
        })
    }

    pub fn unix(self) -> u64 {
        self.0 as u64
    }

    /// The date in the high half, the time in the low.
    pub(super) fn dos(self) -> u32 {
        let at = UtcDateTime::from_unix_timestamp(self.0).expect("it was clamped");
        let date = (at.year() as u32 - 1980) << 9 | (at.month() as u32) << 5 | u32::from(at.day());
        let (hour, minute, second) = at.as_hms();
        date << 16 | u32::from(hour) << 11 | u32::from(minute) << 5 | u32::from(second / 2)
    }
}
