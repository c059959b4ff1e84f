import "./lane";
import "./overlap";
import "./plot";
import "./path";
import "./replay";
