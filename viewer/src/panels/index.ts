// In the order of their tabs.
import "./diff";
import "./overview";
import "./events";
import "./selected";
import "./summary";
import "./findings";
import "./what_if_tab";
import "./operators";
import "./flame";
import "./tree";
import "./memory";
import "./collectives";
import "./frames";
import "./ranks";
import "./sql";
import "./notes";
