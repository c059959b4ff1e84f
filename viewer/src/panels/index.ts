// In the order of their tabs.
import "./overview";
import "./events";
import "./selected";
import "./summary";
import "./findings";
import "./what_if_tab";
import "./frames";
import "./ranks";
import "./sql";
import "./notes";
