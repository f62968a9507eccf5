"""The fresh process of one measurement: calls a function by name, and prints what it returns as the last line."""

import json
import sys
from pkgutil import resolve_name

if __name__ == "__main__":
    function, arguments = sys.argv[1:]
    print("\n" + json.dumps(resolve_name(function)(**json.loads(arguments))))
