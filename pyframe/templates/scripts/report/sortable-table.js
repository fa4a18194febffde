// A table that is sorted by pressing a column's heading.

import { createElement, replaceChildren } from "pyframe/shared/dom.js";

const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * Return a function that fills `table` with its argument `rows`, whose order breaks ties.
 * Each of `columns` is `{ title, getValue(row), render(row)?, isText? }`. The first is the rows' heading.
 * `sortColumn` is the one that is sorted at first, if any. Numbers start in descending order.
 */
export function createSortableTable(table, columns, sortColumn) {
  let isAscending = false,
    currentRows;
  const body = createElement("tbody");
  const headings = columns.map((column) => {
    const onclick = () => {
      isAscending = column === sortColumn ? !isAscending : Boolean(column.isText);
      sortColumn = column;
      renderRows(currentRows);
    };
    return createElement(
      "th",
      { scope: "col", className: column.isText ? "" : "number" },
      createElement("button", { onclick }, column.title),
    );
  });
  table.classList.add("sortable");
  table.append(createElement("thead", {}, createElement("tr", {}, headings)), body);

  function compareRows(first, second) {
    const a = sortColumn.getValue(first),
      b = sortColumn.getValue(second);
    if (a == null || b == null) return (a == null) - (b == null); // a missing value is last in either direction
    return (sortColumn.isText ? collator.compare(a, b) : a - b) * (isAscending ? 1 : -1);
  }

  function createCell(row, column, index) {
    const content = column.render ? column.render(row) : (column.getValue(row) ?? "–");
    return createElement(
      index ? "td" : "th",
      { className: column.isText ? "" : "number", ...(!index && { scope: "row" }) },
      content,
    );
  }

  function renderRows(rows) {
    currentRows = rows;
    headings.forEach(
      (heading, index) =>
        (heading.ariaSort = columns[index] !== sortColumn ? null : isAscending ? "ascending" : "descending"),
    );
    const sortedRows = sortColumn ? rows.toSorted(compareRows) : rows;
    replaceChildren(
      body,
      sortedRows.map((row) =>
        createElement(
          "tr",
          {},
          columns.map((column, index) => createCell(row, column, index)),
        ),
      ),
    );
  }
  return renderRows;
}
