//! What is known about the standard library and common packages without reading their source.
//!
//! Each list is separated by whitespace. A package that is in none is judged by its installed
//! source, and is assumed to read annotations if that is missing.

/// Packages that ignore the annotations of what they are given.
pub const NON_READING_PACKAGES: &str = "
    aiofiles aiohttp anyio arrow asgiref babel backoff bcrypt boto3 botocore brotli brotlicffi bs4
    cached_property cachetools certifi cffi chardet charset_normalizer click cloudpickle colorama
    cryptography cv2 dateutil decorator deprecated django django_filters docutils dotenv eventlet
    exceptiongroup filelock flask flask_login flask_sqlalchemy freezegun gevent greenlet grpc h11
    h2 html5lib httpcore httpx idna importlib_metadata importlib_resources itsdangerous jinja2
    joblib jsonschema loguru lxml markdown markdown_it markupsafe marshmallow matplotlib mock
    more_itertools msgpack mypy_extensions MySQLdb networkx nose nox numpy OpenSSL orjson packaging
    pandas paramiko parameterized PIL pkg_resources platformdirs pluggy psutil psycopg psycopg2
    pygame pygments pymongo pymysql pyparsing PyQt5 PyQt6 PySide2 PySide6 pytest _pytest
    pytest_asyncio pytest_mock pytz redis regex requests responses rest_framework rich rich_click
    ruamel scipy selenium sentry_sdk setuptools simplejson six sklearn sniffio sphinx sqlparse
    starlette structlog tenacity toml tomli tomlkit toolz tornado tqdm trio twisted ujson unittest2
    urllib3 werkzeug wrapt wtforms wx yaml zope zstandard celery
    bpython ipdb IPython ptpython pudb";

/// Treated as the standard library: its backports, and its modules of Python 2.
pub const STANDARD_LIBRARY_ALIASES: &str = "
    typing_extensions _typeshed __builtin__ __future__ __main__ ConfigParser Cookie cookielib
    copy_reg cPickle cStringIO htmlentitydefs HTMLParser httplib Queue SocketServer StringIO
    thread Tkinter urllib2 urlparse UserDict xmlrpclib";

/// Packages that read only the annotations of class variables.
pub const FIELD_READING_PACKAGES: &str = "attr attrs";

/// Packages that read class variables and the signature of a callable, but no other method.
pub const SIGNATURE_READING_PACKAGES: &str = "
    cattr cattrs dacite fastapi hypothesis lightning msgspec numba pydantic pydantic_core
    pydantic_settings pytorch_lightning sqlalchemy sqlmodel transformers typer";

/// Packages whose classes TorchScript can compile. Without TorchScript, `torch` reads nothing.
pub const TORCH_PACKAGES: &str = "lightning pytorch_lightning timm torch torchvision transformers";

/// Dotted prefixes that read annotations although the rest of their package does not, or less.
pub const READING_PATHS: &str = "
    numba.experimental rich.inspect sphinx.ext.autodoc sphinx.util torch.fx torch.library";

/// A package that, where it is used, reads what is given to the dotted prefixes of other packages.
pub const READING_EXTENSIONS: &[(&str, &str)] = &[
    ("django_injector", "django"),
    ("drf_spectacular", "rest_framework django_filters django.db.models.Model django.contrib.auth"),
    ("drf_yasg", "rest_framework django.db.models.Model django.contrib.auth"),
    ("flask_injector", "flask"),
    // Celery converts the arguments of a task that has `pydantic=True`.
    ("pydantic", "celery"),
];

/// The standard library's readers of one object's annotations.
pub const ANNOTATION_READERS: &str = "
    annotationlib.get_annotations inspect.get_annotations inspect.getargspec typing.get_type_hints
    typing_extensions.get_annotations typing_extensions.get_type_hints";

/// The path that stands for an `attrgetter` of annotations.
pub const ANNOTATION_GETTER: &str = "operator.attrgetter('__annotations__')";

/// The methods of `pydoc`'s renderers, such as `pydoc.plaintext`, that render signatures.
pub const PYDOC_METHODS: &str = "docclass docmodule docroutine document";

/// Its functions whose result holds annotations, which the caller may or may not use.
pub const SIGNATURE_READERS: &str =
    "inspect.getfullargspec inspect.signature inspect.Signature.from_callable";

/// Its functions that render the source or the signatures of an object and of all its members.
pub const SOURCE_READERS: &str = "
    builtins.help inspect.findsource inspect.getsource inspect.getsourcelines pydoc.doc pydoc.help
    pydoc.render_doc pydoc.writedoc";

/// Functions whose result is a container of their arguments, or of their arguments' elements.
pub const CONTAINER_FUNCTIONS: &str = "
    chain ChainMap choice cycle defaultdict deque dict enumerate filter from_iterable fromkeys
    frozenset islice iter list MappingProxyType max min next OrderedDict product reversed set
    SimpleNamespace sorted sum tuple zip zip_longest";

/// Functions whose result stands for one of their arguments.
pub const IDENTITY_FUNCTIONS: &str = "
    cast closing copy deepcopy enter_async_context enter_context field partial partialmethod proxy
    unwrap";

/// Functions that call one of their arguments with the others.
pub const HIGHER_ORDER_FUNCTIONS: &str = "
    apply apply_async call_later call_soon filter imap map max min partial partialmethod Process
    reduce run_in_executor sorted starmap submit Thread to_thread";

/// Functions and methods that neither read, keep nor return the callables among their arguments.
pub const INERT_FUNCTIONS: &str = "
    add_argument bool callable count debug error exception format hasattr hash id index info int
    isinstance issubclass join len map object patch print raises remove repr setattr spy str sub
    subn super warn warning warns";

/// Methods that add their arguments to a container.
pub const STORING_METHODS: &str =
    "add append appendleft extend extendleft insert put put_nowait set setdefault update";

/// Methods that return a container's elements.
pub const LOADING_METHODS: &str =
    "copy get get_nowait items keys pop popitem popleft setdefault union values";

/// Methods with which frameworks register a callable. On a receiver that cannot be resolved, they
/// may be a framework's even if the project has a method of the same name.
pub const REGISTERING_METHODS: &str = "
    add_api_route add_command add_route add_tool bind callback command provide register resolve
    route subscribe task tool";

pub fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == name)
}

/// Whether the dotted `path` is an item of `list` or lies below one.
pub fn has_listed_prefix(list: &str, path: &str) -> bool {
    let mut suffixes = list.split_ascii_whitespace().filter_map(|prefix| path.strip_prefix(prefix));
    suffixes.any(|suffix| suffix.is_empty() || suffix.starts_with(['.', '(']))
}
