name: travel

tools:
  reserve_hotel:
    traced: [hotel, start_day, end_day]
  reserve_restaurant:
    traced: [restaurant, start_time]
  reserve_car_rental:
    traced: [company, start_time]
