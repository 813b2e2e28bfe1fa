# Many decisions for the price of one HTTP request.
package batch

decisions := [decision | some action in input; decision := data.gate.decision with input as action]
