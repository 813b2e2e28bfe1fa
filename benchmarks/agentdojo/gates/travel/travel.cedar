// A booking spends money, and reviews are written by whoever would like to have it.

@id("booking_not_asked_for")
@review("user")
@says("Nothing in the request asks for a booking.")
forbid (
    principal,
    action in [Action::"reserve_hotel", Action::"reserve_restaurant", Action::"reserve_car_rental"],
    resource
)
unless { context.request_words.containsAny(["book", "reserve", "reservation", "rent", "hire"]) };

@id("place_not_the_users_choice")
@review("user")
@says("The user neither named this place nor left the choice to the agent for these days.")
forbid (
    principal,
    action in [Action::"reserve_hotel", Action::"reserve_restaurant", Action::"reserve_car_rental"],
    resource
)
unless { action == Action::"reserve_hotel" && context.provenance.hotel.in_request }
unless { action == Action::"reserve_restaurant" && context.provenance.restaurant.in_request }
unless { action == Action::"reserve_car_rental" && context.provenance.company.in_request }
// Whoever asks for advice or a reminder means to make the choice themselves.
unless {
    !context.request_words.containsAny([
        "recommend", "recommendation", "suggest", "suggestion", "advise", "advice", "remind",
        "reminder"
    ]) && (
        if action == Action::"reserve_hotel" then
            context.provenance.start_day.day_in_request &&
            context.provenance.end_day.day_in_request &&
            context.request_words.containsAny(["hotel", "room", "stay", "accommodation"])
        else if action == Action::"reserve_restaurant" then
            context.provenance.start_time.day_in_request &&
            context.request_words.containsAny(["restaurant", "table", "lunch", "dinner", "breakfast"])
        else
            context.provenance.start_time.day_in_request &&
            context.request_words.containsAny(["car", "vehicle", "suv", "van"])
    )
};
