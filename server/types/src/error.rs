//! The one error type of the server's crates. Clients act on ClickHouse's error numbers, so every error has one.

use std::{fmt, io};

use arrow::error::ArrowError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure as the client will see it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("Code: {}. DB::Exception: {}. ({})", code.number, message.trim_end_matches('.'), code.name)]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl Error {
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// Puts what was being done in front of the message, and keeps the code.
    pub fn context(self, doing: impl fmt::Display) -> Self {
        Self::new(self.code, format!("{doing}: {}", self.message))
    }
}

/// Builds an [`Error`]: `error!(UNKNOWN_TABLE, "Table {name} does not exist")`.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => { $crate::Error::new($crate::Code::$code, format!($($message)+)) };
}

/// Returns an [`Error`] from the function; takes the same arguments as [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+).into()) };
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<Error>() {
            Ok(ours) => return ours,
            Err(error) => error,
        };
        let code = match error.kind() {
            io::ErrorKind::NotFound => Code::FILE_DOESNT_EXIST,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Code::NOT_ENOUGH_SPACE,
            io::ErrorKind::UnexpectedEof => Code::CANNOT_READ_ALL_DATA,
            io::ErrorKind::InvalidData => Code::CORRUPTED_DATA,
            io::ErrorKind::TimedOut => Code::SOCKET_TIMEOUT,
            io::ErrorKind::ConnectionRefused
            | io::ErrorKind::ConnectionReset
            | io::ErrorKind::ConnectionAborted
            | io::ErrorKind::BrokenPipe => Code::NETWORK_ERROR,
            _ => Code::STD_EXCEPTION,
        };
        Self::new(code, error.to_string())
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        let code = match error {
            ArrowError::ExternalError(inner) => {
                return inner.downcast().map_or_else(|other| Self::new(Code::STD_EXCEPTION, other.to_string()), |e| *e);
            }
            ArrowError::IoError(_, inner) => return inner.into(),
            ArrowError::DivideByZero => Code::ILLEGAL_DIVISION,
            ArrowError::MemoryError(_) => Code::MEMORY_LIMIT_EXCEEDED,
            ArrowError::NotYetImplemented(_) => Code::NOT_IMPLEMENTED,
            _ => Code::LOGICAL_ERROR,
        };
        Self::new(code, error.to_string())
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        ArrowError::ExternalError(Box::new(error))
    }
}

/// One of ClickHouse's error codes. Two codes are equal when their numbers are, whatever their HTTP status.
#[derive(Clone, Copy, Eq)]
pub struct Code {
    pub number: u16,
    pub name: &'static str,
    pub http_status: u16,
}

impl Code {
    pub const fn new(number: u16, name: &'static str, http_status: u16) -> Self {
        Self { number, name, http_status }
    }

    /// The same code, blamed on the request. Some clients retry a 500 for ever, so a bad row must not get one.
    pub const fn bad_request(self) -> Self {
        Self { http_status: 400, ..self }
    }

    /// Restores a code that travelled as a number, as in a DDL task's result.
    pub fn from_number(number: u16) -> Self {
        ALL_CODES
            .iter()
            .copied()
            .find(|code| code.number == number)
            .unwrap_or(Self { number, ..Self::UNKNOWN_EXCEPTION })
    }
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

macro_rules! codes {
    ($($name:ident = $number:literal, $http_status:literal;)*) => {
        impl Code {
            $(pub const $name: Code = Code::new($number, stringify!($name), $http_status);)*
        }
        const ALL_CODES: &[Code] = &[$(Code::$name),*];
    };
}

codes! {
    UNSUPPORTED_METHOD = 1, 500;
    UNSUPPORTED_PARAMETER = 2, 500;
    UNEXPECTED_END_OF_FILE = 3, 500;
    EXPECTED_END_OF_FILE = 4, 500;
    CANNOT_PARSE_TEXT = 6, 400;
    INCORRECT_NUMBER_OF_COLUMNS = 7, 500;
    THERE_IS_NO_COLUMN = 8, 400;
    SIZES_OF_COLUMNS_DOESNT_MATCH = 9, 500;
    NOT_FOUND_COLUMN_IN_BLOCK = 10, 500;
    POSITION_OUT_OF_BOUND = 11, 500;
    PARAMETER_OUT_OF_BOUND = 12, 500;
    SIZES_OF_COLUMNS_IN_TUPLE_DOESNT_MATCH = 13, 500;
    DUPLICATE_COLUMN = 15, 400;
    NO_SUCH_COLUMN_IN_TABLE = 16, 500;
    SIZE_OF_FIXED_STRING_DOESNT_MATCH = 19, 500;
    NUMBER_OF_COLUMNS_DOESNT_MATCH = 20, 500;
    CANNOT_PARSE_ESCAPE_SEQUENCE = 25, 400;
    CANNOT_PARSE_QUOTED_STRING = 26, 400;
    CANNOT_PARSE_INPUT_ASSERTION_FAILED = 27, 400;
    CANNOT_PRINT_FLOAT_OR_DOUBLE_NUMBER = 28, 500;
    ATTEMPT_TO_READ_AFTER_EOF = 32, 500;
    CANNOT_READ_ALL_DATA = 33, 500;
    TOO_MANY_ARGUMENTS_FOR_FUNCTION = 34, 500;
    TOO_FEW_ARGUMENTS_FOR_FUNCTION = 35, 500;
    BAD_ARGUMENTS = 36, 400;
    UNKNOWN_ELEMENT_IN_AST = 37, 400;
    CANNOT_PARSE_DATE = 38, 400;
    TOO_LARGE_SIZE_COMPRESSED = 39, 500;
    CHECKSUM_DOESNT_MATCH = 40, 500;
    CANNOT_PARSE_DATETIME = 41, 400;
    NUMBER_OF_ARGUMENTS_DOESNT_MATCH = 42, 500;
    ILLEGAL_TYPE_OF_ARGUMENT = 43, 500;
    ILLEGAL_COLUMN = 44, 400;
    UNKNOWN_FUNCTION = 46, 404;
    UNKNOWN_IDENTIFIER = 47, 404;
    NOT_IMPLEMENTED = 48, 501;
    LOGICAL_ERROR = 49, 500;
    UNKNOWN_TYPE = 50, 404;
    EMPTY_LIST_OF_COLUMNS_QUERIED = 51, 500;
    COLUMN_QUERIED_MORE_THAN_ONCE = 52, 500;
    TYPE_MISMATCH = 53, 400;
    STORAGE_REQUIRES_PARAMETER = 55, 500;
    UNKNOWN_STORAGE = 56, 404;
    TABLE_ALREADY_EXISTS = 57, 500;
    TABLE_METADATA_ALREADY_EXISTS = 58, 500;
    ILLEGAL_TYPE_OF_COLUMN_FOR_FILTER = 59, 500;
    UNKNOWN_TABLE = 60, 404;
    SYNTAX_ERROR = 62, 400;
    UNKNOWN_AGGREGATE_FUNCTION = 63, 404;
    ARGUMENT_OUT_OF_BOUND = 69, 500;
    CANNOT_CONVERT_TYPE = 70, 500;
    CANNOT_PARSE_NUMBER = 72, 400;
    UNKNOWN_FORMAT = 73, 404;
    CANNOT_READ_FROM_FILE_DESCRIPTOR = 74, 500;
    CANNOT_OPEN_FILE = 76, 503;
    UNKNOWN_TYPE_OF_QUERY = 78, 404;
    INCORRECT_FILE_NAME = 79, 500;
    INCORRECT_QUERY = 80, 500;
    UNKNOWN_DATABASE = 81, 404;
    DATABASE_ALREADY_EXISTS = 82, 500;
    DIRECTORY_DOESNT_EXIST = 83, 500;
    DIRECTORY_ALREADY_EXISTS = 84, 500;
    FORMAT_IS_NOT_SUITABLE_FOR_INPUT = 85, 500;
    UNKNOWN_COMPRESSION_METHOD = 89, 500;
    EMPTY_LIST_OF_COLUMNS_PASSED = 90, 500;
    SIZES_OF_MARKS_FILES_ARE_INCONSISTENT = 91, 500;
    EMPTY_DATA_PASSED = 92, 500;
    UNKNOWN_PACKET_FROM_CLIENT = 99, 500;
    UNKNOWN_PACKET_FROM_SERVER = 100, 500;
    UNEXPECTED_PACKET_FROM_CLIENT = 101, 500;
    UNEXPECTED_PACKET_FROM_SERVER = 102, 500;
    FILE_DOESNT_EXIST = 107, 500;
    NO_DATA_TO_INSERT = 108, 500;
    THERE_IS_NO_SESSION = 113, 500;
    UNKNOWN_SETTING = 115, 404;
    THERE_IS_NO_DEFAULT_VALUE = 116, 500;
    INCORRECT_DATA = 117, 400;
    ENGINE_REQUIRED = 119, 500;
    UNSUPPORTED_JOIN_KEYS = 121, 500;
    INCOMPATIBLE_COLUMNS = 122, 500;
    INCORRECT_ELEMENT_OF_SET = 124, 500;
    INCORRECT_RESULT_OF_SCALAR_SUBQUERY = 125, 500;
    ILLEGAL_INDEX = 127, 500;
    TOO_LARGE_ARRAY_SIZE = 128, 500;
    FUNCTION_IS_SPECIAL = 129, 500;
    CANNOT_READ_ARRAY_FROM_TEXT = 130, 400;
    TOO_LARGE_STRING_SIZE = 131, 500;
    AGGREGATE_FUNCTION_DOESNT_ALLOW_PARAMETERS = 133, 500;
    PARAMETERS_TO_AGGREGATE_FUNCTIONS_MUST_BE_LITERALS = 134, 500;
    ZERO_ARRAY_OR_TUPLE_INDEX = 135, 500;
    NO_ELEMENTS_IN_CONFIG = 139, 500;
    SAMPLING_NOT_SUPPORTED = 141, 500;
    UNKNOWN_OVERFLOW_MODE = 145, 500;
    ILLEGAL_DIVISION = 153, 500;
    TOO_MANY_ROWS = 158, 500;
    TIMEOUT_EXCEEDED = 159, 408;
    TOO_SLOW = 160, 500;
    TOO_MANY_COLUMNS = 161, 500;
    TOO_DEEP_SUBQUERIES = 162, 500;
    READONLY = 164, 500;
    TOO_DEEP_AST = 167, 400;
    TOO_BIG_AST = 168, 400;
    BAD_TYPE_OF_FIELD = 169, 500;
    BAD_GET = 170, 500;
    CANNOT_ALLOCATE_MEMORY = 173, 500;
    CYCLIC_ALIASES = 174, 500;
    MULTIPLE_EXPRESSIONS_FOR_ALIAS = 179, 500;
    ILLEGAL_FINAL = 181, 500;
    ILLEGAL_PREWHERE = 182, 500;
    UNEXPECTED_EXPRESSION = 183, 500;
    ILLEGAL_AGGREGATION = 184, 500;
    UNSUPPORTED_COLLATION_LOCALE = 186, 500;
    SIZES_OF_ARRAYS_DONT_MATCH = 190, 500;
    SET_SIZE_LIMIT_EXCEEDED = 191, 500;
    UNKNOWN_USER = 192, 403;
    REQUIRED_PASSWORD = 194, 401;
    TOO_MANY_SIMULTANEOUS_QUERIES = 202, 500;
    ALIAS_REQUIRED = 206, 500;
    AMBIGUOUS_IDENTIFIER = 207, 500;
    EMPTY_NESTED_TABLE = 208, 500;
    SOCKET_TIMEOUT = 209, 503;
    NETWORK_ERROR = 210, 500;
    EMPTY_QUERY = 211, 500;
    UNKNOWN_TOTALS_MODE = 213, 500;
    NOT_AN_AGGREGATE = 215, 500;
    QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING = 216, 500;
    CLIENT_HAS_CONNECTED_TO_WRONG_PORT = 217, 500;
    TABLE_IS_DROPPED = 218, 500;
    DATABASE_NOT_EMPTY = 219, 500;
    UNEXPECTED_AST_STRUCTURE = 223, 500;
    REPLICA_IS_ALREADY_ACTIVE = 224, 500;
    NO_ZOOKEEPER = 225, 500;
    NO_FILE_IN_DATA_PART = 226, 500;
    UNEXPECTED_FILE_IN_DATA_PART = 227, 500;
    BAD_SIZE_OF_FILE_IN_DATA_PART = 228, 500;
    QUERY_IS_TOO_LARGE = 229, 413;
    TOO_MANY_UNEXPECTED_DATA_PARTS = 231, 500;
    NO_SUCH_DATA_PART = 232, 500;
    BAD_DATA_PART_NAME = 233, 500;
    NO_REPLICA_HAS_PART = 234, 500;
    DUPLICATE_DATA_PART = 235, 500;
    ABORTED = 236, 500;
    NO_REPLICA_NAME_GIVEN = 237, 500;
    MEMORY_LIMIT_EXCEEDED = 241, 500;
    TABLE_IS_READ_ONLY = 242, 500;
    NOT_ENOUGH_SPACE = 243, 500;
    UNEXPECTED_ZOOKEEPER_ERROR = 244, 500;
    CORRUPTED_DATA = 246, 500;
    INVALID_PARTITION_VALUE = 248, 500;
    NO_SUCH_REPLICA = 251, 500;
    TOO_MANY_PARTS = 252, 500;
    REPLICA_ALREADY_EXISTS = 253, 500;
    NO_ACTIVE_REPLICAS = 254, 500;
    PARTITION_ALREADY_EXISTS = 256, 500;
    PARTITION_DOESNT_EXIST = 257, 500;
    UNION_ALL_RESULT_STRUCTURES_MISMATCH = 258, 500;
    UNKNOWN_BLOCK_INFO_FIELD = 261, 500;
    INCOMPATIBLE_TYPE_OF_JOIN = 264, 500;
    NO_AVAILABLE_REPLICA = 265, 500;
    INFINITE_LOOP = 269, 500;
    CANNOT_COMPRESS = 270, 500;
    CANNOT_DECOMPRESS = 271, 500;
    INDEX_NOT_USED = 277, 500;
    ALL_CONNECTION_TRIES_FAILED = 279, 500;
    INCORRECT_INDEX = 282, 500;
    TOO_FEW_LIVE_REPLICAS = 285, 500;
    UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE = 286, 500;
    UNKNOWN_FORMAT_VERSION = 287, 500;
    DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED = 288, 500;
    REPLICA_IS_NOT_IN_QUORUM = 289, 500;
    LIMIT_EXCEEDED = 290, 500;
    DATABASE_ACCESS_DENIED = 291, 500;
    SHARD_HAS_NO_CONNECTIONS = 297, 500;
    TABLE_WAS_NOT_DROPPED = 305, 500;
    TOO_DEEP_RECURSION = 306, 500;
    TOO_MANY_BYTES = 307, 500;
    UNEXPECTED_NODE_IN_ZOOKEEPER = 308, 500;
    FUNCTION_CANNOT_HAVE_PARAMETERS = 309, 500;
    INVALID_CONFIG_PARAMETER = 318, 500;
    UNKNOWN_STATUS_OF_INSERT = 319, 500;
    VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE = 321, 400;
    UNKNOWN_DATABASE_ENGINE = 336, 404;
    UNFINISHED = 341, 500;
    METADATA_MISMATCH = 342, 500;
    SUPPORT_IS_DISABLED = 344, 500;
    CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN = 349, 500;
    AMBIGUOUS_COLUMN_NAME = 352, 500;
    INDEX_OF_POSITIONAL_ARGUMENT_IS_OUT_OF_RANGE = 353, 500;
    ZLIB_INFLATE_FAILED = 354, 500;
    INTO_OUTFILE_NOT_ALLOWED = 358, 500;
    SIZES_OF_NESTED_COLUMNS_ARE_INCONSISTENT = 366, 500;
    ALL_REPLICAS_ARE_STALE = 369, 500;
    DATA_TYPE_CANNOT_BE_USED_IN_TABLES = 370, 500;
    SESSION_NOT_FOUND = 372, 500;
    SESSION_IS_LOCKED = 373, 500;
    INVALID_SESSION_TIMEOUT = 374, 500;
    CANNOT_PARSE_UUID = 376, 400;
    ILLEGAL_SYNTAX_FOR_DATA_TYPE = 377, 500;
    DATA_TYPE_CANNOT_HAVE_ARGUMENTS = 378, 500;
    CANNOT_KILL = 380, 500;
    HTTP_LENGTH_REQUIRED = 381, 411;
    PART_IS_TEMPORARILY_LOCKED = 384, 500;
    NO_COMMON_TYPE = 386, 500;
    CANNOT_ASSIGN_OPTIMIZE = 388, 500;
    CANNOT_GET_CREATE_TABLE_QUERY = 390, 500;
    QUERY_IS_PROHIBITED = 392, 500;
    THERE_IS_NO_QUERY = 393, 500;
    QUERY_WAS_CANCELLED = 394, 500;
    FUNCTION_THROW_IF_VALUE_IS_NON_ZERO = 395, 500;
    TOO_MANY_ROWS_OR_BYTES = 396, 500;
    QUERY_IS_NOT_SUPPORTED_IN_MATERIALIZED_VIEW = 397, 500;
    FORMAT_IS_NOT_SUITABLE_FOR_OUTPUT = 399, 500;
    INVALID_JOIN_ON_EXPRESSION = 403, 500;
    TOP_AND_LIMIT_TOGETHER = 406, 500;
    DECIMAL_OVERFLOW = 407, 500;
    BAD_REQUEST_PARAMETER = 408, 400;
    ALL_REPLICAS_LOST = 415, 500;
    REPLICA_STATUS_CHANGED = 416, 500;
    EXPECTED_ALL_OR_ANY = 417, 500;
    UNKNOWN_JOIN = 418, 500;
    MULTIPLE_ASSIGNMENTS_TO_COLUMN = 419, 500;
    CANNOT_UPDATE_COLUMN = 420, 500;
    CANNOT_ADD_DIFFERENT_AGGREGATE_STATES = 421, 500;
    CANNOT_COMPILE_REGEXP = 427, 400;
    ILLEGAL_SYNTAX_FOR_CODEC_TYPE = 431, 500;
    UNKNOWN_CODEC = 432, 500;
    ILLEGAL_CODEC_PARAMETER = 433, 500;
    INVALID_LIMIT_EXPRESSION = 440, 500;
    CANNOT_PARSE_DOMAIN_VALUE_FROM_STRING = 441, 400;
    BAD_DATABASE_FOR_TEMPORARY_TABLE = 442, 500;
    FUNCTION_NOT_ALLOWED = 446, 500;
    BROTLI_READ_FAILED = 448, 500;
    BAD_TTL_EXPRESSION = 450, 500;
    BAD_TTL_FILE = 451, 500;
    SETTING_CONSTRAINT_VIOLATION = 452, 500;
    SUSPICIOUS_TYPE_FOR_LOW_CARDINALITY = 455, 500;
    UNKNOWN_QUERY_PARAMETER = 456, 500;
    BAD_QUERY_PARAMETER = 457, 400;
    CANNOT_PARSE_BOOL = 467, 400;
    VIOLATED_CONSTRAINT = 469, 500;
    INVALID_SETTING_VALUE = 471, 500;
    READONLY_SETTING = 472, 500;
    INVALID_WITH_FILL_EXPRESSION = 475, 500;
    WITH_TIES_WITHOUT_ORDER_BY = 476, 500;
    UNKNOWN_POLICY = 478, 500;
    UNKNOWN_DISK = 479, 500;
    PATH_ACCESS_DENIED = 481, 403;
    CANNOT_FORMAT_DATETIME = 490, 500;
    ACCESS_DENIED = 497, 403;
    LIMIT_BY_WITH_TIES_IS_NOT_SUPPORTED = 498, 500;
    FILE_ALREADY_EXISTS = 504, 500;
    UNABLE_TO_SKIP_UNUSED_SHARDS = 507, 500;
    AUTHENTICATION_FAILED = 516, 403;
    CANNOT_ASSIGN_ALTER = 517, 500;
    ATOMIC_RENAME_FAIL = 521, 500;
    ALTER_OF_COLUMN_IS_FORBIDDEN = 524, 500;
    NOT_A_LEADER = 529, 500;
    ROW_AND_ROWS_TOGETHER = 544, 500;
    FIRST_AND_NEXT_TOGETHER = 545, 500;
    UNKNOWN_VOLUME = 548, 500;
    DATA_TYPE_CANNOT_BE_USED_IN_KEY = 549, 500;
    UNKNOWN_UNION = 557, 500;
    EXPECTED_ALL_OR_DISTINCT = 558, 500;
    ZSTD_DECODER_FAILED = 561, 500;
    CANNOT_READ_MAP_FROM_TEXT = 563, 400;
    RAFT_ERROR = 568, 500;
    INVALID_SHARD_ID = 577, 500;
    INVALID_FORMAT_INSERT_QUERY_WITH_DATA = 578, 500;
    TOO_LARGE_DISTRIBUTED_DEPTH = 581, 500;
    INTERSECT_OR_EXCEPT_RESULT_STRUCTURES_MISMATCH = 596, 500;
    LZ4_DECODER_FAILED = 618, 500;
    QUERY_NOT_ALLOWED = 620, 500;
    CANNOT_SKIP_UNKNOWN_FIELD = 626, 500;
    OFFSET_FETCH_WITHOUT_ORDER_BY = 628, 500;
    HAVE_DEPENDENT_OBJECTS = 630, 500;
    UNEXPECTED_DATA_AFTER_PARSED_VALUE = 632, 400;
    CANNOT_EXTRACT_TABLE_STRUCTURE = 636, 500;
    CANNOT_APPEND_TO_FILE = 641, 500;
    NUMBER_OF_DIMENSIONS_MISMATCHED = 645, 500;
    ONLY_NULLS_WHILE_READING_SCHEMA = 652, 500;
    CANNOT_PARSE_IPV4 = 675, 400;
    CANNOT_PARSE_IPV6 = 676, 400;
    UNKNOWN_ELEMENT_OF_ENUM = 691, 400;
    USER_SESSION_LIMIT_EXCEEDED = 700, 500;
    CLUSTER_DOESNT_EXIST = 701, 500;
    INVALID_IDENTIFIER = 703, 500;
    TABLE_NOT_EMPTY = 705, 500;
    CANNOT_DETECT_FORMAT = 715, 500;
    TOO_SLOW_PARSING = 718, 500;
    PARQUET_EXCEPTION = 723, 500;
    UNEXPECTED_DATA_TYPE = 728, 500;
    QUERY_WAS_CANCELLED_BY_CLIENT = 735, 500;
    SESSION_ID_EMPTY = 744, 500;
    TCP_CONNECTION_LIMIT_REACHED = 749, 500;
    NOTHING_TO_KILL = 785, 500;
    KEEPER_EXCEPTION = 999, 500;
    POCO_EXCEPTION = 1000, 500;
    STD_EXCEPTION = 1001, 500;
    UNKNOWN_EXCEPTION = 1002, 500;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_code_through_arrow_and_io() {
        let error = error!(UNKNOWN_TABLE, "Table t does not exist");
        assert_eq!(Error::from(ArrowError::from(error.clone())), error);
        assert_eq!(Error::from(io::Error::other(error.clone())), error);
        assert_eq!(error.to_string(), "Code: 60. DB::Exception: Table t does not exist. (UNKNOWN_TABLE)");
    }

    #[test]
    fn a_code_is_restored_from_its_number() {
        assert_eq!(Code::from_number(62).name, "SYNTAX_ERROR");
        assert_eq!(Code::from_number(4321).number, 4321);
    }
}
