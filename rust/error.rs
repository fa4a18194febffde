//! The one error type of the core.

/// Why a call into the core did not finish.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// An argument has the wrong shape or value. Python sees a `ValueError`.
    #[error("{0}")]
    Invalid(String),
    /// The caller asked to stop. Python sees a `KeyboardInterrupt`.
    #[error("interrupted")]
    Interrupted,
}

/// The result of a call into the core.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Invalid(format!($($message)+)));
        }
    };
}
